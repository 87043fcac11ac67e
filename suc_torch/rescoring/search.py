"""Finding the weights: Powell's method or L-BFGS, from one start or from several."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize

from suc_torch.rescoring.line_search import NARROWEST, line_search
from suc_torch.rescoring.objectives import (
    Objective,
    RankObjective,
    SmoothObjective,
    expected_errors,
)
from suc_torch.rescoring.tuning_lists import Floats, TuningLists

MAX_CYCLES = 30
MAX_LBFGS_STEPS = 50
WARM_UP_STEPS = 15
# How far the other starts lie from the recogniser's score alone, whose weight is 1.
START_DISTANCE = 0.5


class Solution(NamedTuple):
    """`value` is the objective's, with any penalty on the weights' size."""

    weights: Floats
    value: float


def search(
    lists: TuningLists, objective: Objective, penalty: float, starts: int = 1, seed: int = 0
) -> list[Solution]:
    """A solution from each start.

    The first start weighs only the first feature, which is the recogniser's score. For Powell's
    method it is then moved down the smooth expected errors, past most of the local minima.
    """
    count, bound = len(lists.values), objective(lists)
    offsets = np.random.default_rng(seed).normal(0, START_DISTANCE / count**0.5, (starts, count))
    offsets[0] = 0
    points = offsets + np.eye(1, count)
    if isinstance(bound, RankObjective):
        points[0] = lbfgs(lists, expected_errors(lists), penalty, points[0], WARM_UP_STEPS).weights
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(partial(powell, lists, bound, penalty), points))
    return [lbfgs(lists, bound, penalty, point) for point in points]


def powell(lists: TuningLists, objective: RankObjective, penalty: float, start: Floats) -> Solution:
    """Search along each direction in turn, and then along their net effect, until nothing gains.

    That net direction takes the place of the one that gained most.

    Args:
        penalty: A step must lower the objective by more than this.
    """
    directions = list(zip(np.eye(len(start)), lists.values, strict=True))
    weights, scores = start, start @ lists.values

    def advance(direction: Floats, slopes: Floats) -> float:
        nonlocal weights, scores
        step, gain = line_search(scores, slopes, lists.ragged.starts, objective)
        if gain <= penalty + NARROWEST:
            return 0.0
        weights, scores = weights + step * direction, scores + step * slopes
        return gain

    for _ in range(MAX_CYCLES):
        before = weights = _unit(weights)
        scores = weights @ lists.values
        if not any(gains := [advance(*direction) for direction in directions]):
            break
        net = _unit(weights - before)
        del directions[int(np.argmax(gains))]
        directions.append((net, net @ lists.values))
        advance(*directions[-1])
    return Solution(weights, objective(lists, scores))


def lbfgs(
    lists: TuningLists,
    objective: SmoothObjective,
    penalty: float,
    start: Floats,
    steps: int = MAX_LBFGS_STEPS,
) -> Solution:
    """Minimise the objective plus `penalty` × |w|²/2."""
    values = torch.from_numpy(lists.values)

    def cost_and_gradient(point: Floats) -> tuple[float, Floats]:
        weights = torch.tensor(point, requires_grad=True)
        cost = objective(weights @ values) + penalty * weights @ weights / 2
        return cost.item(), torch.autograd.grad(cost, weights)[0].numpy()

    options = {"maxiter": steps, "ftol": 1e-7}
    found = minimize(cost_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    return Solution(found.x, float(found.fun))


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1.0)
