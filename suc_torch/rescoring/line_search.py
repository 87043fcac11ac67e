"""The exact minimum of a rank objective along a line.

With the scores `intercepts + step × slopes`, the objective changes only where two hypotheses of a
list swap ranks. Those steps are found for all the lists, and then swept in order. For the top rank
alone, this is the upper envelope of Och's minimum error rate training.
"""

import numpy as np

from suc_torch.compiled import compiled, hot
from suc_torch.lm.trie import Indices
from suc_torch.rescoring.objectives import RankObjective
from suc_torch.rescoring.tuning_lists import Floats

# Swaps closer together than this are one swap, told apart only by rounding.
NARROWEST = 1e-7
# How far to go past the last swap, if the best lies beyond it.
OVERSHOOT = 0.1


def line_search(
    intercepts: Floats, slopes: Floats, starts: Indices, objective: RankObjective
) -> tuple[float, float]:
    """Returns the best step, the shortest of equals, and how much it lowers the objective."""
    steps, changes = _swaps(intercepts, slopes, starts, *objective)
    if not len(steps):
        return 0.0, 0.0
    order = steps.argsort()
    steps = steps[order]
    edges = np.concatenate([steps[:1] - 2 * OVERSHOOT, steps, steps[-1:] + 2 * OVERSHOOT])
    levels = np.append(0.0, changes[order].cumsum())
    here = levels[np.searchsorted(steps, 0.0)]
    levels[np.diff(edges) < NARROWEST] = np.inf
    lowest = np.flatnonzero(levels <= levels.min() + NARROWEST)
    middles = (edges[lowest] + edges[lowest + 1]) / 2
    return float(middles[np.abs(middles).argmin()]), float(here - levels.min())


@compiled
def _swaps(
    intercepts: Floats, slopes: Floats, starts: Indices, costs: Floats, rank_weights: Floats
) -> tuple[Floats, Floats]:
    """Each step at which the objective changes, and the change."""
    steps, changes = [0.0 for _ in range(0)], [0.0 for _ in range(0)]
    ranked = np.arange(len(slopes))
    for number in range(len(starts) - 1):
        first, stop = starts[number], starts[number + 1]
        unweighted = min(first + len(rank_weights), stop)
        _rank_far_left(ranked, first, unweighted, stop, intercepts, slopes)
        while True:
            step, upper, lower = _next_swap(ranked, first, unweighted, stop, intercepts, slopes)
            if upper == lower:
                break
            weight = rank_weights[upper - first]
            weight -= rank_weights[lower - first] if lower < unweighted else 0.0
            change = weight * (costs[ranked[lower]] - costs[ranked[upper]])
            if change != 0:
                steps.append(step)
                changes.append(change)
            ranked[upper], ranked[lower] = ranked[lower], ranked[upper]
    return np.array(steps), np.array(changes)


@hot
def _next_swap(
    ranked: Indices, first: int, unweighted: int, stop: int, intercepts: Floats, slopes: Floats
) -> tuple[float, int, int]:
    """The step and the two ranks: neighbours, or the last weighted one and any below it."""
    step, upper, lower = np.inf, first, first
    for below in range(first + 1, stop):
        above = min(below, unweighted) - 1
        gaining = slopes[ranked[below]] - slopes[ranked[above]]
        if gaining > 0:
            crossing = (intercepts[ranked[above]] - intercepts[ranked[below]]) / gaining
            if crossing < step or (crossing == step and ranked[below] < ranked[lower]):
                step, upper, lower = crossing, above, below
    return step, upper, lower


@hot
def _rank_far_left(
    ranked: Indices, first: int, unweighted: int, stop: int, intercepts: Floats, slopes: Floats
) -> None:
    """Fill `ranked[first:unweighted]` with the leaders at a step of -∞: the lowest slopes."""
    for rank in range(first, unweighted):
        for other in range(rank + 1, stop):
            a, b = ranked[other], ranked[rank]
            if (slopes[a], -intercepts[a], a) < (slopes[b], -intercepts[b], b):
                ranked[rank], ranked[other] = a, b
