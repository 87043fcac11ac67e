"""A linear support vector machine: each class against the rest, with the squared hinge loss.

This is the dual coordinate descent of LIBLINEAR (Hsieh et al., 2008). Here a block of classes
shares each pass over a row, and most passes skip the rows that no class of the block needs.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from suc_torch.compiled import compiled
from suc_torch.data.bags import Bags, Counts, Items, Starts
from suc_torch.lm.trie import Indices

# A feature's weights for one block fill one cache line.
BLOCK = 16
# More passes did not lower the dev CER or log-loss on any corpus tried.
FULL_PASSES = 2
SHORT_PASSES = 4
TOLERANCE = 0.05
# Past this many weights, each block keeps its largest, so thousands of classes fit in memory.
MAX_WEIGHTS = 2**24
# A feature that has weights for this share of the classes is quicker to apply with them all.
FULL_ROW = 0.5


class LinearClassifier(NamedTuple):
    """`weights` has a bag for each feature, of classes and their weights."""

    weights: Bags
    classes: int

    def __call__(self, rows: Bags) -> Counts:
        """Returns: (rows, classes)."""
        return rows.times(self.weights, self.classes)


def fit_svm(
    rows: Bags, labels: Indices, costs: NDArray[np.float64], features: int, classes: int
) -> LinearClassifier:
    """Minimise |w|²/2 + Σ cost × max(0, 1 - margin)² for each class."""
    solve = partial(_fit_block, rows, labels, costs, features, classes)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        blocks = list(pool.map(solve, range(0, classes, BLOCK)))
    cells, values = (np.concatenate(part) for part in zip(*blocks, strict=True))
    is_full = np.bincount(cells // classes) >= FULL_ROW * classes
    full_rows = np.flatnonzero(is_full)[:, None] * classes + np.arange(classes)
    cells, places = np.unique(np.append(cells, full_rows), return_inverse=True)
    weights = np.zeros(len(cells), np.float32)
    weights[places[: len(values)]] = values
    starts = np.searchsorted(cells, np.arange(features + 1) * classes)
    return LinearClassifier(Bags(starts, (cells % classes).astype(np.int32), weights), classes)


def _fit_block(
    rows: Bags, labels: Indices, costs: NDArray[np.float64], features: int, classes: int, first: int
) -> tuple[Indices, Counts]:
    """The weights of the classes from `first`, and `feature × classes + class` for each."""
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
    cells, most = np.flatnonzero(weights), MAX_WEIGHTS * size // classes
    if len(cells) > most:
        cells = cells[np.argpartition(-np.abs(weights.ravel()[cells]), most)[:most]]
    return cells // BLOCK * classes + first + cells % BLOCK, weights.ravel()[cells]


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
