"""Features of the whole sentence, as in the exponential LM."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from suc_torch.lm.whole_sentence.features import SentenceFeatures
from suc_torch.nbest.batch import Batch
from suc_torch.nbest.gathering import Column, PerHypothesis
from suc_torch.nbest.lists import NBestLists
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.scorer import Scorer, Trainable


class WholeSentenceScorer(Scorer):
    """Σ λᵢ·fᵢ(W). Each feature is divided by its spread, so that one step size suits them all."""

    ranks_hypotheses = True
    spreads: Tensor

    def __init__(self, features: SentenceFeatures) -> None:
        super().__init__()
        self.features, self.runs_pretrained = features, bool(features.revisions)
        self.weights = nn.Parameter(torch.zeros(len(features.names)))
        self.register_buffer("spreads", torch.ones(len(features.names)))

    @classmethod
    def fit(cls, examples: Examples, features: SentenceFeatures) -> Self:
        scorer, lists = cls(features), examples.lists
        scorer.spreads.copy_(torch.tensor(list(map(lists.ragged.spread, scorer._measure(lists).T))))
        return scorer

    def encode(self, lists: NBestLists) -> Sequence[Column]:
        return [PerHypothesis(self._measure(lists))]

    def forward(self, batch: Batch, values: Tensor) -> Tensor:
        return (values * (self.weights / self.spreads)).sum(dim=-1, keepdim=True)

    def trainable(self) -> Iterator[Trainable]:
        yield Trainable(self.weights, "feature_weights")

    def _measure(self, lists: NBestLists) -> NDArray[np.float32]:
        """Returns: (hypotheses, features), each less that of its list's first hypothesis."""
        values = self.features(
            [text for each in lists for text in each.texts],
            [text for each in lists for text in each.originals],
        )
        return values - values[lists.ragged.firsts][lists.ragged.owners]
