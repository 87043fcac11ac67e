"""A classifier of the sound itself, which holds what the words may have missed."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from suc_torch.data.bags import Indices
from suc_torch.nbest.batch import Batch
from suc_torch.nbest.gathering import Column, PerList
from suc_torch.nbest.lists import NBestList, NBestLists
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.scorer import Scorer

STATES_AT_ONCE = 2048
# Of its own rows, or of the recordings of a typical class.
MIN_RECORDED_SHARE = 0.5
# The band of layers whose mean, deviation and peak over time are read. In the first choice, the
# lower layers stand up to noise, and the upper ones' peaks find a keyword in a long sentence.
LAYERS = {"inner": [0, 0, 1], "lower": [0, 0, 0], "upper": [1, 1, 1], "top": [2, 2, 2]}


class SoundScorer(Scorer):
    """Ridge regression from the acoustic model's pooled states to ±1 for each class.

    Its weights stay as fitted. It gives 0 to a list that came without a recording.

    Args:
        unheard: The classes that it has no say on, since they had too few recordings.
        layers: One of LAYERS.

    Attributes:
        weights: (state size + 1, classes), with the biases last.
    """

    weight_prior = (0.0, 4.0)
    learns_from_dev = True
    has_say: Tensor

    def __init__(self, classes: int, size: int, unheard: list[int], layers: str = "inner") -> None:
        super().__init__()
        self.unheard, self.layers = unheard, layers
        has_say = torch.tensor([label not in unheard for label in range(classes)])
        self.register_buffer("has_say", has_say, persistent=False)
        self.weights = nn.Parameter(torch.zeros(size + 1, classes), requires_grad=False)

    @classmethod
    def fit(cls, examples: Examples, ridge: float, layers: str = "inner") -> Self:
        rows = [row for row, each in enumerate(examples.lists) if each.states is not None]
        unheard = np.flatnonzero(~well_recorded(examples))
        if not rows:
            return cls(examples.classes, 0, unheard.tolist())
        weights = _fit_ridge(examples.take(np.array(rows)), ridge, layers)
        weights[:, unheard] = 0
        scorer = cls(examples.classes, len(weights) - 1, unheard.tolist(), layers)
        scorer.weights.copy_(torch.from_numpy(weights))
        return scorer

    def encode(self, lists: NBestLists) -> Sequence[Column]:
        return [PerList(self.scores(lists))]

    def forward(self, batch: Batch, scores: Tensor) -> Tensor:
        return scores[:, None]

    def scores(self, lists: Sequence[NBestList]) -> NDArray[np.float32]:
        """Returns: (lists, classes)."""
        weights = self.weights.numpy(force=True)
        scores = np.zeros((len(lists), weights.shape[1]), np.float32)
        for row, each in enumerate(lists):
            if each.states is not None and len(weights) > 1:
                scores[row] = (
                    _read(np.asarray(each.states), self.layers) @ weights[:-1] + weights[-1]
                )
        return scores

    def scores_of(self, states: Tensor) -> Tensor:
        """Of one recording, with a gradient."""
        return _read(states, self.layers) @ self.weights[:-1] + self.weights[-1]


def well_recorded(examples: Examples) -> NDArray[np.bool_]:
    """Of each class. One whose examples are mostly typed would seem rare, or never to occur."""
    is_recorded = np.array([each.states is not None for each in examples.lists], bool)
    rows = np.bincount(examples.labels, minlength=examples.classes)
    recordings = np.bincount(examples.labels[is_recorded], minlength=examples.classes)
    typical = np.median(recordings[recordings > 0]) if is_recorded.any() else 0
    return (recordings > 0) & (recordings >= MIN_RECORDED_SHARE * np.minimum(rows, typical))


def _read(states: Any, layers: str) -> Any:
    """As one vector. `states` are an array or a tensor, as `pool_states` gives them."""
    return states[LAYERS[layers], [0, 1, 2]].reshape(-1)


def _fit_ridge(recorded: Examples, ridge: float, layers: str) -> NDArray[np.float64]:
    """On standardised states. They are read a few at a time, which scikit-learn's would not do."""
    from scipy.linalg import cho_factor, cho_solve  # Slow to import.

    labels: Indices = recorded.labels
    states, classes = [each.states for each in recorded.lists], recorded.classes
    # Sums about the first row, which is near enough to the mean to keep them exact.
    origin = _read(np.asarray(states[0], np.float64), layers)
    covariance, class_sums = np.zeros((len(origin),) * 2), np.zeros((classes, len(origin)))
    for start in range(0, len(states), STATES_AT_ONCE):
        some = states[start : start + STATES_AT_ONCE]
        offsets = np.stack([_read(np.asarray(each), layers) for each in some]) - origin
        covariance += offsets.T @ offsets
        np.add.at(class_sums, labels[start : start + STATES_AT_ONCE], offsets)
    sizes, shift = np.bincount(labels, minlength=classes), class_sums.sum(axis=0) / len(states)
    covariance -= len(states) * np.outer(shift, shift)
    class_sums -= np.outer(sizes, shift)
    squared_scales = len(origin) * (covariance.diagonal() / len(states) + 1e-10)
    weights = cho_solve(cho_factor(covariance + np.diag(ridge * squared_scales)), 2 * class_sums.T)
    biases = 2 * sizes / len(labels) - 1 - (origin + shift) @ weights
    return np.vstack([weights, biases])
