import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import spearmanr

from suc_torch import InputError
from suc_torch.nbest.ragged import Ragged
from suc_torch.rescoring import objectives
from suc_torch.rescoring.line_search import line_search
from suc_torch.rescoring.objectives import OBJECTIVES
from suc_torch.rescoring.search import powell, search
from suc_torch.rescoring.tuning_lists import TuningLists

BY_RANK = ["top1_errors", "rank_weighted_errors", "error_weighted_rank", "rank_correlation"]


def random_lists(sizes, seed, features=4):
    """Errors follow the second feature alone."""
    random, ragged = np.random.default_rng(seed), Ragged.of_sizes(sizes)
    values = random.normal(size=(sum(sizes), features))
    errors = np.round(2 - 1.5 * values[:, 1]).clip(min=0)
    return TuningLists(ragged.centred(values).T.copy(), errors, ragged)


@pytest.mark.parametrize("name", BY_RANK)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=5), st.integers(0, 999))
def test_the_line_search_is_exact(name, sizes, seed):
    lists, random = random_lists(sizes, seed), np.random.default_rng(seed)
    objective = OBJECTIVES[name](lists)
    # Whole numbers make parallel lines, equal lines, and many that cross at one point.
    intercepts, slopes = random.integers(-2, 3, (2, sum(sizes))).astype(float)
    intercepts += 0.01 * slopes
    step, gain = line_search(intercepts, slopes, lists.ragged.starts, objective)

    def value(at):
        return objective(lists, intercepts + at * slopes)

    assert value(step) == pytest.approx(min(map(value, np.arange(-60, 60) / 12 + 1 / 48)))
    assert gain == pytest.approx(value(0) - value(step))


def test_each_objective_by_its_formula():
    lists = random_lists([5, 5, 5], seed=3)
    scores = lists.values[0]
    table, errors = scores.reshape(3, 5), lists.errors.reshape(3, 5)
    by_rank = np.take_along_axis(errors, np.argsort(-table), axis=1).sum(axis=0)
    expected = {
        "top1_errors": by_rank[0],
        "rank_weighted_errors": by_rank[:4] @ objectives.RANK_WEIGHTS,
        "error_weighted_rank": by_rank @ [5, 4, 3, 2, 1],
        "rank_correlation": -sum(spearmanr(s, -e)[0] for s, e in zip(table, errors, strict=True)),
        "expected_errors": (softmax(table, axis=1) * errors).sum(),
        "error_weighted_score": (errors * table + table**2 / 2).sum(),
        "regression": np.square(table - (errors == 0)).sum(),
    }
    for name, make in OBJECTIVES.items():
        found = make(lists)(lists, scores) if name in BY_RANK else make(lists)(torch.tensor(scores))
        assert float(found) == pytest.approx(expected[name]), name


@pytest.mark.parametrize("name", OBJECTIVES)
def test_each_objective_finds_the_feature_that_matters(name):
    lists = random_lists([1, 3, 6, 12] * 50, seed=0)
    solutions = search(lists, OBJECTIVES[name], penalty=0.1, starts=3)
    assert all(weights[1] > 0.95 * np.linalg.norm(weights) for weights, _ in solutions)


def test_a_penalty_stops_powell_from_chasing_single_errors():
    lists = random_lists([4] * 30, seed=0, features=12).with_features([0, *range(2, 12)])
    free, held = (
        powell(lists, objectives.top1_errors(lists), p, np.eye(11)[0]).weights for p in (0, 99)
    )
    assert lists.top1_errors(free).sum() < lists.top1_errors(held).sum()
    assert held.tolist() == [1] + [0] * 10


def test_one_impossible_score_does_not_shrink_the_others():
    assert Ragged.of_sizes([2] * 4).spread(np.array([0, -2, 0, -2, 0, -1e4, 5, 5])) == 1


def test_long_lists_are_refused_by_the_objectives_that_follow_every_rank():
    with pytest.raises(InputError, match="up to 50 hypotheses, not 51"):
        objectives.rank_correlation(random_lists([51], seed=0))
