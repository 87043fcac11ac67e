"""A linear support vector machine: each class against the rest, with the squared hinge loss.

This is the dual coordinate descent of LIBLINEAR (Hsieh et al., 2008). Here a block of classes
shares each pass over a row, and most passes skip the rows that no class of the block needs.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from suc_torch.compiled import compiled
from suc_torch.data.bags import Bags, Counts, Items, Starts
from suc_torch.lm.trie import Indices
from suc_torch.sharing import shared

# A feature's weights for one block fill one cache line.
BLOCK = 16
# More passes did not lower the dev CER or log-loss on any corpus tried.
FULL_PASSES = 2
SHORT_PASSES = 4
TOLERANCE = 0.05
# Past this many weights, each block keeps its largest, so thousands of classes fit in memory.
MAX_WEIGHTS = 2**23
# A feature that has weights for this share of the classes is quicker to apply with them all.
FULL_ROW = 0.25


def fit_svm(
    rows: Bags, labels: Indices, costs: NDArray[np.float64], features: int, classes: int
) -> Bags:
    """Minimise |w|²/2 + Σ cost × max(0, 1 - margin)² for each class.

    Returns:
        A bag for each feature, of classes and their weights.
    """
    solve = partial(_fit_block, rows, labels, costs, features, classes)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        blocks = shared(lambda firsts: list(pool.map(solve, firsts)), range(0, classes, BLOCK))
    return _with_full_rows(hstack(blocks, format="csr"))


def _with_full_rows(weights: csr_array) -> Bags:
    features, classes = weights.shape
    is_full = np.diff(weights.indptr) >= FULL_ROW * classes
    sparse = Bags(weights.indptr.astype(np.int64), weights.indices.astype(np.int32), weights.data)
    full = Bags(
        classes * np.arange(is_full.sum() + 1),
        np.tile(np.arange(classes, dtype=np.int32), is_full.sum()),
        weights[is_full].toarray().ravel(),
    )
    chosen = np.where(is_full, features + is_full.cumsum() - 1, np.arange(features))
    return Bags.join([sparse, full]).take(chosen)


def _fit_block(
    rows: Bags, labels: Indices, costs: NDArray[np.float64], features: int, classes: int, first: int
) -> csr_array:
    """The weights of the classes from `first`."""
    weights, duals = (np.zeros((size, BLOCK), np.float32) for size in (features, len(labels)))
    random, size = np.random.default_rng(0), min(BLOCK, classes - first)

    def converges(some: Indices) -> bool:
        order = random.permutation(some)
        return _one_pass(*rows, labels - first, costs, order, size, weights, duals) < TOLERANCE

    for _ in range(FULL_PASSES):
        if converges(needed := np.arange(len(labels))):
            break
        for _ in range(SHORT_PASSES):
            if converges(needed := needed[duals[needed].any(axis=1)]):
                break
    places, most = np.flatnonzero(weights != 0), MAX_WEIGHTS * size // classes
    values = weights.ravel()[places]
    if len(values) > most:
        sizes = np.abs(values)
        is_kept = sizes > np.partition(sizes, -most - 1)[-most - 1]
        places, values = places[is_kept], values[is_kept]
    return csr_array((values, np.divmod(places.astype(np.int32), BLOCK)), (features, size))


@compiled
def _one_pass(
    starts: Starts,
    columns: Items,
    values: Counts,
    labels: Indices,
    costs: NDArray[np.float64],
    order: Indices,
    classes: int,
    weights: Counts,
    duals: Counts,
) -> float:
    """Returns the largest violation of optimality."""
    scores, steps, worst = np.zeros_like(weights[0]), np.zeros_like(weights[0]), 0.0
    for row in order:
        softness, squares = 0.5 / costs[row], np.float32(0)
        scores[:] = 0
        for at in range(starts[row], starts[row + 1]):
            value, column = values[at], np.uint32(columns[at])
            squares += value * value
            for label in range(len(scores)):
                scores[label] += value * weights[column, label]
        curvature, largest = softness + squares, 0.0
        for label in range(classes):
            sign, dual = 1.0 if label == labels[row] else -1.0, duals[row, label]
            step = max(-dual, (1 - sign * scores[label] - softness * dual) / curvature)
            duals[row, label] += step
            steps[label], largest = step * sign, max(largest, abs(step))
        if largest > 0:
            worst = max(worst, largest * curvature)
            for at in range(starts[row], starts[row + 1]):
                value, column = values[at], np.uint32(columns[at])
                for label in range(len(steps)):
                    weights[column, label] += value * steps[label]
    return worst
