"""What the weights can be tuned for. S is a hypothesis's score and E its word errors.

Lower is better. The objectives that depend only on the order of each list have no gradient, and go
to Powell's method. The others are written in PyTorch, for autograd.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from suc_torch.errors import InputError
from suc_torch.rescoring.tuning_lists import Floats, TuningLists

# Ranks past these would weigh less than 1% of the first.
RANK_WEIGHTS = np.geomspace(1, 1 / 64, 4)
# Following every rank along a line costs the cube of a list's length.
MAX_RANKED = 50


class RankObjective(NamedTuple):
    """Σ cost × weight of the rank, over all hypotheses.

    Attributes:
        costs: (hypotheses,)
        rank_weights: From the top rank down. Lower ranks weigh 0.
    """

    costs: Floats
    rank_weights: Floats

    def __call__(self, lists: TuningLists, scores: Floats) -> float:
        ranks = lists.ragged.ranks(scores).clip(max=len(self.rank_weights))
        return float(self.costs @ np.append(self.rank_weights, 0)[ranks])


SmoothObjective = Callable[[Tensor], Tensor]


def top1_errors(lists: TuningLists) -> RankObjective:
    """Σ E(argmax S)."""
    return RankObjective(lists.errors, np.ones(1))


def rank_weighted_errors(lists: TuningLists) -> RankObjective:
    """Σ f(rank)·E, where f decays fast."""
    return RankObjective(lists.errors, RANK_WEIGHTS)


def error_weighted_rank(lists: TuningLists) -> RankObjective:
    """Σ E × the number of ranks from the bottom."""
    return RankObjective(lists.errors, _ranks_from_bottom(lists))


def rank_correlation(lists: TuningLists) -> RankObjective:
    """Less the sum of each list's Spearman correlation between S and -E."""
    ragged = lists.ragged
    # Equal errors share the mean of their ranks, which is the mean over both tie-breaks.
    nudge = np.arange(len(lists.errors)) / (2 * len(lists.errors))
    both = ragged.ranks(nudge - lists.errors) + ragged.ranks(-nudge - lists.errors)
    error_ranks = ragged.centred(both / 2)
    norms = np.sqrt(ragged.sum(error_ranks**2) * ragged.sizes * (ragged.sizes**2 - 1) / 12)
    costs = error_ranks / np.where(norms > 0, norms, 1)[ragged.owners]
    return RankObjective(costs, _ranks_from_bottom(lists))


def expected_errors(lists: TuningLists) -> SmoothObjective:
    """Σ softmax(S)·E."""
    owners, errors = torch.from_numpy(lists.ragged.owners), torch.from_numpy(lists.errors)
    zeros = errors.new_zeros(len(lists.ragged))

    def objective(scores: Tensor) -> Tensor:
        tops = zeros.scatter_reduce(0, owners, scores.detach(), "amax", include_self=False)
        odds = (scores - tops[owners]).exp()
        totals = zeros.scatter_add(0, owners, odds)
        return (zeros.scatter_add(0, owners, odds * errors) / totals).sum()

    return objective


def error_weighted_score(lists: TuningLists) -> SmoothObjective:
    """Σ E·S. That alone has no minimum, so Σ S²/2 fixes the scale."""
    errors = torch.from_numpy(lists.errors)
    return lambda scores: errors @ scores + scores @ scores / 2


def regression(lists: TuningLists) -> SmoothObjective:
    """Least squares of S onto 1 for a hypothesis without errors and 0 for the others."""
    targets = torch.from_numpy(lists.errors == 0).double()
    return lambda scores: (scores - targets).square().sum()


def _ranks_from_bottom(lists: TuningLists) -> Floats:
    if (longest := lists.ragged.sizes.max()) > MAX_RANKED:
        raise InputError(
            f"this objective takes lists of up to {MAX_RANKED} hypotheses, not {longest}"
        )
    return np.arange(longest, 0.0, -1)


Objective = Callable[[TuningLists], RankObjective | SmoothObjective]
OBJECTIVES: dict[str, Objective] = {
    objective.__name__: objective
    for objective in (
        expected_errors,
        top1_errors,
        rank_weighted_errors,
        error_weighted_rank,
        rank_correlation,
        error_weighted_score,
        regression,
    )
}
