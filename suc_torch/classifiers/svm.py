"""A linear support vector machine: each class against the rest, with the squared hinge loss.

This is the dual coordinate descent of LIBLINEAR (Hsieh et al., 2008). Here all the classes share
each pass over a row, which makes it several times as fast as solving them one by one.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from suc_torch.compiled import compiled

MAX_PASSES = 30
TOLERANCE = 0.05


def fit_svm(
    rows: csr_array, labels: NDArray[np.int64], costs: NDArray[np.float64], classes: int
) -> NDArray[np.float32]:
    """Minimise |w|²/2 + Σ cost × max(0, 1 - margin)² for each class.

    Returns:
        (features, classes)
    """
    weights = np.zeros((rows.shape[1], classes), np.float32)
    duals = np.zeros((len(labels), classes), np.float32)
    matrix = rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data.astype("f4")
    random = np.random.default_rng(0)
    for _ in range(MAX_PASSES):
        if (
            _one_pass(*matrix, labels, costs, random.permutation(len(labels)), weights, duals)
            < TOLERANCE
        ):
            break
    return weights


@compiled
def _one_pass(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: NDArray[np.float32],
    labels: NDArray[np.int64],
    costs: NDArray[np.float64],
    order: NDArray[np.int64],
    weights: NDArray[np.float32],
    duals: NDArray[np.float32],
) -> float:
    """Returns the largest violation of optimality."""
    scores, worst = np.empty(weights.shape[1], np.float32), 0.0
    for row in order:
        softness = curvature = 0.5 / costs[row]
        scores[:] = 0
        for at in range(starts[row], starts[row + 1]):
            value, column = values[at], weights[columns[at]]
            curvature += value * value
            for label in range(len(scores)):
                scores[label] += value * column[label]
        for label in range(len(scores)):
            sign, dual = 1.0 if label == labels[row] else -1.0, duals[row, label]
            step = max(-dual, (1 - sign * scores[label] - softness * dual) / curvature)
            if step != 0:
                duals[row, label] += step
                worst = max(worst, abs(step) * curvature)
                for at in range(starts[row], starts[row + 1]):
                    weights[columns[at], label] += step * sign * values[at]
    return worst
