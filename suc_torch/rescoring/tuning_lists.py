"""The lists that weights are tuned on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from suc_torch.lm.trie import Indices
from suc_torch.nbest.ragged import Ragged

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class TuningLists:
    """H hypotheses, list after list.

    Attributes:
        values: (features, H) Standardised, so that a weight of 1 means much the same for each.
        errors: (H,) Word errors.
    """

    values: Floats
    errors: Floats
    ragged: Ragged

    @classmethod
    def standardised(
        cls, values: NDArray[np.floating], errors: Floats, ragged: Ragged
    ) -> tuple[Self, Floats]:
        """From (H, features) values. Also returns what each feature was divided by."""
        columns, spreads = np.empty(values.shape[::-1]), np.empty(values.shape[1])
        for number, column in enumerate(columns):  # One at a time, to save memory.
            column[:] = values[:, number]
            spreads[number] = ragged.spread(column)
            column[:] = ragged.centred(column) / spreads[number]
        return cls(columns, errors, ragged), spreads

    def with_features(self, features: Sequence[int]) -> Self:
        return type(self)(self.values[features], self.errors, self.ragged)

    def with_lists(self, lists: Indices) -> Self:
        ragged, rows = self.ragged.take(lists)
        return type(self)(self.values.take(rows, axis=1), self.errors[rows], ragged)

    def top1_errors(self, weights: Floats) -> Floats:
        """Returns: (lists,) The errors of the hypothesis that the weights choose."""
        return self.errors[self.ragged.argmax(weights @ self.values)]
