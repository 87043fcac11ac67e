"""What the two decoders share: their settings, their input, and how they report scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field

from suc_torch.data.alphabet import Alphabet
from suc_torch.data.emissions import LogProbs, as_log_probs
from suc_torch.data.sentences import Sentences
from suc_torch.data.text import count_words
from suc_torch.data.utterance import Hypothesis, NBest
from suc_torch.lm.ngram import NgramLM

# Stands in for the log of zero, which would leave no path at all.
IMPOSSIBLE = -1e4

# The text and the acoustic score of each hypothesis of one utterance.
Candidates = list[tuple[str, float]]


class SearchSettings(BaseModel):
    """A hypothesis scores `am_score + lm_weight * lm_score + word_score * words`.

    Attributes:
        beam_size: The most paths that go on after a frame.
        beam_threshold: Paths that trail the best by more are dropped.
        nbest: The most hypotheses in a list.
        lm_weight: Multiplies natural logs.
        spelling_cost: If set, a word that the LM lacks can be spelt out. Its `lm_score` is that
            of `<unk>`, less this for each letter.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    beam_size: int = Field(default=200, ge=1)
    beam_threshold: float = Field(default=25.0, gt=0, allow_inf_nan=True)
    nbest: int = Field(default=20, ge=1)
    lm_weight: float = Field(default=1.0, ge=0)
    word_score: float = 0.0
    spelling_cost: float | None = Field(default=None, ge=0)

    def text_score(self, text: str, lm_score: float) -> float:
        return self.lm_weight * lm_score + self.word_score * count_words(text)


class Decoder(ABC):
    """Turns CTC emissions into distinct word sequences, best first.

    Every call uses the language model's current parameters.

    Args:
        tokens: One for each column of the emissions; see `Alphabet.from_tokens`.
        settings: The fields of `SearchSettings`.
    """

    def __init__(self, lm: NgramLM, tokens: Sequence[str] | Alphabet, **settings: Any) -> None:
        self.lm = lm
        self.alphabet = tokens if isinstance(tokens, Alphabet) else Alphabet.from_tokens(tokens)
        self.settings = SearchSettings(**settings)

    def __call__(self, log_probs: LogProbs | torch.Tensor) -> NBest:
        """Decode one utterance, shaped (frames, tokens)."""
        return self.decode_all([log_probs])[0]

    def decode_all(self, emissions: Iterable[LogProbs | torch.Tensor]) -> list[NBest]:
        """Decode many utterances, which is faster than one at a time."""
        lists = list(self._search(map(self.prepare, emissions)))
        texts = Sentences(text for candidates in lists for text, _ in candidates)
        lm_scores = self.lm.score(texts)
        if self.settings.spelling_cost is not None:
            lm_scores -= self.settings.spelling_cost * self.lm.trie.unknown_letters(texts)
        lm_score_of = dict(zip(texts, lm_scores.tolist(), strict=True))
        return [self._rank(candidates, lm_score_of) for candidates in lists]

    @abstractmethod
    def _search(self, emissions: Iterator[LogProbs]) -> Iterable[Candidates]: ...

    def prepare(self, log_probs: LogProbs | torch.Tensor) -> LogProbs:
        """Add a frame that ends the last word, as speech need not be followed by a delimiter."""
        if isinstance(log_probs, torch.Tensor):
            log_probs = log_probs.float().numpy(force=True)
        log_probs = as_log_probs(log_probs, self.alphabet)
        closed = np.full((len(log_probs) + 1, log_probs.shape[1]), IMPOSSIBLE, np.float32)
        np.maximum(log_probs, IMPOSSIBLE, out=closed[:-1])
        closed[-1, self.alphabet.delimiter] = 0
        if self.alphabet.has_pieces:  # Punctuation and the like count as blanks.
            closed[:, self.alphabet.blank] = closed[:, self.alphabet.silent].max(axis=1)
        return closed

    def _rank(self, candidates: Candidates, lm_scores: dict[str, float]) -> NBest:
        am_scores = dict(sorted(candidates, key=lambda candidate: candidate[1]))  # The best stays.
        scores = {
            text: am_score + self.settings.text_score(text, lm_scores[text])
            for text, am_score in am_scores.items()
        }
        return [
            Hypothesis(text, scores[text], am_scores[text], lm_scores[text])
            for text in sorted(scores, key=scores.__getitem__, reverse=True)
        ]
