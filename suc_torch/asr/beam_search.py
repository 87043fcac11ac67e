"""The native decoder."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch

from suc_torch.asr import viterbi
from suc_torch.asr.decoder import Candidates, Decoder
from suc_torch.asr.history import best_sequences
from suc_torch.asr.lexicon import build_lexicon, unigram_look_ahead
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.emissions import LogProbs
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import END, START, UNKNOWN


class BeamSearch(Decoder):
    """A beam search over the LM's words, on as many cores as `torch.get_num_threads()`.

    A hypothesis's `am_score` is that of its best alignment.

    Example:
        >>> search = BeamSearch(lm, tokens, beam_size=200, nbest=20, lm_weight=1.0)
        >>> [hypothesis.text for hypothesis in search(log_probs)]
    """

    def __init__(self, lm: NgramLM, tokens: Sequence[str] | Alphabet, **settings: Any) -> None:
        super().__init__(lm, tokens, **settings)
        is_open = self.settings.spelling_cost is not None
        self._lexicon = build_lexicon(lm.vocabulary, self.alphabet, is_open)
        # The text of each symbol of the history graph: words, tokens, and the end, which is -1.
        words = [" " if word == UNKNOWN else f"{word} " for word in lm.vocabulary]
        texts = self.alphabet.texts
        tokens = [texts.get(column, "").strip() for column in range(len(self.alphabet.tokens))]
        self._symbol_texts = np.array([*words, *tokens, "\n"], dtype=object)

    def _search(self, emissions: Iterator[LogProbs]) -> Iterable[Candidates]:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            yield from pool.map(partial(self._search_one, self._current_graph()), emissions)

    def _search_one(self, graph: viterbi.Graph, emissions: LogProbs) -> Candidates:
        size, threshold = self.settings.beam_size, self.settings.beam_threshold
        links, last, am_score = viterbi.search(emissions, graph, size, threshold)
        symbols, lags = best_sequences(links, last, self.settings.nbest, threshold)
        texts = "".join(self._symbol_texts[symbols].tolist()).split("\n")[:-1]
        return [(text[:-1], am_score - lag) for text, lag in zip(texts, lags.tolist(), strict=True)]

    def _current_graph(self) -> viterbi.Graph:
        trie, settings = self.lm.trie, self.settings
        log_probs, backoffs = self.lm.arrays()
        return viterbi.Graph(
            words=trie.words,
            first_children=trie.first_children,
            suffixes=trie.suffixes,
            log_probs=log_probs,
            backoffs=backoffs,
            lexicon=self._lexicon,
            unigram_look_ahead=unigram_look_ahead(self._lexicon, log_probs),
            first_top_order_node=trie.levels[-1].start,
            start_word=trie.word_ids[START],
            end_word=trie.word_ids[END],
            vocabulary_size=len(trie.vocabulary),
            blank=self.alphabet.blank,
            delimiter=self.alphabet.delimiter,
            lm_weight=settings.lm_weight,
            word_score=settings.word_score,
            letter_cost=settings.lm_weight * (settings.spelling_cost or 0.0),
        )
