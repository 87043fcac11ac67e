"""Confidence, and the threshold that keeps a promise of precision."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.bags import Indices
from suc_torch.errors import InputError
from suc_torch.model.weighing import Floats, log_softmax

# A precision is promised only if the held-out rows show it with this certainty.
CERTAINTY = 0.95
# One speaker's errors go together, so many rows of few speakers show less than as many of many.
# It is assumed, since a few speakers cannot tell how much the next one will differ.
SPEAKER_CORRELATION = 0.05


@dataclass(frozen=True)
class Calibration:
    """P(C|X) is the softmax of the class scores, times a scale.

    Attributes:
        scales: For lists without sound, and with it.
        confidences: Those of held-out rows, highest first; 0 for the ones that are rejected
            whatever the threshold.
        correct: Whether each was right.
        speakers: A number for the speaker of each.
    """

    scales: Floats = field(default_factory=lambda: np.ones(2))
    confidences: Floats = field(default_factory=lambda: np.zeros(0))
    correct: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    speakers: Indices = field(default_factory=lambda: np.zeros(0, np.int64))

    def probabilities(self, scores: NDArray[np.float32], has_sound: Indices) -> Floats:
        """(rows, classes) gives the same."""
        return np.exp(log_softmax(self.scales[has_sound, None] * scores))

    def threshold(self, precision: float) -> tuple[float, float]:
        """The lowest that is shown to give this precision, and the share of rows that it accepts.

        Raises:
            InputError: None is; the message says what precision can be promised.
        """
        if not 0 < precision < 1:
            raise InputError(f"target_precision must be between 0 and 1, not {precision}")
        if not len(reached := np.flatnonzero(self._lower_bounds() >= precision)):
            raise InputError(
                f"target_precision={precision:g} cannot be promised: {len(self.correct)} held-out "
                f"rows, of {len(set(self.speakers.tolist()))} speakers, support "
                f"{self.supported_precision():.2f} at most; train on more, or ask for less"
            )
        return float(self.confidences[reached[-1]]), (reached[-1] + 1) / len(self.correct)

    def supported_precision(self) -> float:
        return math.floor(100 * self._lower_bounds().max(initial=0)) / 100

    def _lower_bounds(self) -> Floats:
        """Clopper and Pearson's, on the precision of the most confident 1, 2, 3… rows."""
        from scipy.special import betaincinv  # Slow to import.

        accepted = np.arange(1, len(self.correct) + 1)
        pairs = 2 * _earlier_rows_of_the_same(self.speakers).cumsum()
        worth = 1 / (1 + SPEAKER_CORRELATION * pairs / accepted)
        right = self.correct.cumsum()
        bounds = betaincinv(worth * right, worth * (accepted - right) + 1, 1 - CERTAINTY)
        # A threshold cannot part equal confidences.
        is_possible = np.diff(self.confidences, append=0) < 0
        return np.where(is_possible & (right > 0), bounds, 0.0)


def _earlier_rows_of_the_same(speakers: Indices) -> Indices:
    order = np.argsort(speakers, kind="stable")
    counts = np.empty_like(speakers)
    counts[order] = np.arange(len(order)) - np.searchsorted(speakers[order], speakers[order])
    return counts
