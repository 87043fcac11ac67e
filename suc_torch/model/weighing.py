"""Weighing sources of class scores by the likelihood of held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.bags import Indices
from suc_torch.scorers.examples import UNSEEN

MIN_WEIGHT = 1e-3

Floats = NDArray[np.float64]


class Weighing(NamedTuple):
    """A weight for each source, and the summed log-loss that they give, with the prior's cost."""

    weights: Floats
    log_loss: float


def weigh(
    sources: Sequence[NDArray[np.floating]], labels: Indices, priors: Sequence[tuple[float, float]]
) -> Weighing:
    """Fit P(C|X) = softmax(Σ weight × scores). With one source, that is a temperature.

    Args:
        sources: Each is (rows, classes).
        labels: Class numbers, or UNSEEN.
        priors: The mean and the deviation of each weight, which hold it steady if rows are few.
    """
    from scipy.optimize import minimize  # Slow to import, and prediction does not need it.

    seen = labels != UNSEEN
    scores, (means, deviations) = np.stack([each[seen] for each in sources]), np.array(priors).T
    truths = np.arange(seen.sum()), labels[seen]

    def cost_and_gradient(weights: Floats) -> tuple[float, Floats]:
        log_probs = log_softmax(np.tensordot(weights.astype(scores.dtype), scores, 1).astype(float))
        errors, strain = np.exp(log_probs), (weights - means) / deviations
        errors[truths] -= 1
        gradient = strain / deviations + np.tensordot(scores, errors.astype(scores.dtype), 2)
        return strain @ strain / 2 - log_probs[truths].sum(), gradient

    bounds = [(MIN_WEIGHT, None)] * len(sources)
    found = minimize(cost_and_gradient, means, jac=True, bounds=bounds)
    return Weighing(found.x, float(found.fun))


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
