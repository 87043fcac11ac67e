import math

import pytest

from suc_torch import Hypothesis as Guess
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.model.lists import clean
from tests.test_mce import make_discriminant

BY_RANK = [0, -2 * math.log(2)]


def cleaned(nbest, limit=None):
    return clean(Utterance("", nbest=nbest), Normaliser(), limit)


@pytest.mark.parametrize(
    ("nbest", "totals", "acoustic"),
    [
        ([Guess("a", score=-1), Guess("b", score=-4)], [0, -3], []),
        ([Guess("b", score=-1e30), Guess("a", score=-1)], [0, -1e4], []),
        ([Guess("a", -9, am_score=-3), Guess("b", -10, am_score=-1)], [0, -1], [-2, 0]),
        ([Guess("a", confidence=0.8), Guess("b", confidence=0.2)], [0, math.log(0.25)], []),
        ([Guess("a", confidence=0.5), Guess("b", confidence=0.9)], [0, 0], []),
        ([Guess("a", confidence=0.8), Guess("b")], BY_RANK, []),
        ([Guess("a"), Guess("b")], BY_RANK, []),
        ([Guess("A.", -3), Guess("b", -2), Guess("a", -1)], [0, -1], []),
    ],
)
def test_scores_of_each_kind_of_list(nbest, totals, acoustic):
    result = cleaned(nbest)
    assert result.texts == ["a", "b"]
    assert result.totals == pytest.approx(totals)
    assert result.acoustic == acoustic


def test_the_limit_counts_distinct_texts():
    assert cleaned([Guess(text) for text in ("a", "A", "b", "c")], limit=2).texts == ["a", "b"]


def test_an_empty_list_is_silence():
    assert cleaned([]).texts == [""]


def test_a_long_list_is_not_padded_onto_the_others():
    lists = [
        cleaned([Guess("a" * size) for size in range(1, count + 1)]) for count in (2, 90, 2, 1)
    ]
    groups = make_discriminant().encode(lists).groups_of_like_size(hypotheses=100)
    assert [group.tolist() for group in groups] == [[1], [0, 2, 3]]
