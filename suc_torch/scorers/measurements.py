"""What the recogniser made of each hypothesis, and the two terms that its decoder adds."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from torch import Tensor

from suc_torch.lm.trie import NgramTrie
from suc_torch.nbest.batch import Batch
from suc_torch.nbest.gathering import Column, PerHypothesis
from suc_torch.nbest.lists import NBestLists
from suc_torch.scorers.scorer import Scorer


class _Measurement(Scorer):
    """One number for each hypothesis, with no parameter."""

    ranks_hypotheses = True

    def forward(self, batch: Batch, values: Tensor) -> Tensor:
        return values[..., None]


class RecogniserScorer(_Measurement):
    """log P(X|W) where the list has acoustic scores, and otherwise the recogniser's total."""

    def encode(self, lists: NBestLists) -> Sequence[Column]:
        scores = chain.from_iterable(each.acoustic or each.totals for each in lists)
        return [PerHypothesis(np.fromiter(scores, np.float32))]


class WordCountScorer(_Measurement):
    def encode(self, lists: NBestLists) -> Sequence[Column]:
        return [lists.per_text(lambda texts: np.diff(texts.words.starts))]


class SpellingScorer(_Measurement):
    """The letters in words that the LM lacks."""

    def __init__(self, trie: NgramTrie) -> None:
        super().__init__()
        self.trie = trie

    def encode(self, lists: NBestLists) -> Sequence[Column]:
        return [lists.held_out_lm(1) or lists.per_text(self.trie.unknown_letters)]
