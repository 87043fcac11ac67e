import math

import pytest

import suc_torch
from suc_torch import Hypothesis as Guess
from suc_torch.asr.decoder import SearchSettings
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.nbest.lists import prepare_list
from suc_torch.nbest.scores import ScoreReader
from tests.builders import SENTENCES, write_splits
from tests.test_mce import make_discriminant

BY_RANK = [0, -2 * math.log(2)]


def cleaned(nbest, limit=None):
    return prepare_list(
        Utterance("", nbest=nbest), Normaliser(), ScoreReader((), any_acoustic=True), limit
    )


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
        ([Guess("a", am_score=-1), Guess("b", am_score=-51)], [0, -50], [0, -50]),
        ([Guess("a", am_score=-9), Guess("b", am_score=-1)], BY_RANK, [-8, 0]),
        ([Guess("A.", -3), Guess("b", -2), Guess("a", -1)], [0, -1], []),
    ],
)
def test_scores_of_each_kind_of_list(nbest, totals, acoustic):
    result = cleaned(nbest)
    assert result.texts == ["a", "b"]
    assert result.totals == pytest.approx(totals)
    assert result.acoustic == acoustic


def test_only_the_models_own_decoder_gets_the_decoders_weights():
    read, decoder = ScoreReader(("decoder",)), SearchSettings(lm_weight=2, word_score=3).text_score
    assert read([Guess("a b", -7.0, am_score=-5.0, lm_score=-4.0)], decoder) == ([-7], [-5], True)
    assert read([Guess("a b", -9.0, am_score=-5.0, lm_score=-4.0)], decoder) == ([-9], [], False)


def test_the_kind_that_training_had_is_read_first():
    read = ScoreReader.of([[Guess("a", confidence=0.9), Guess("b", confidence=0.1)]])
    assert read([Guess("a", -5.0, confidence=1.0)]) == ([0], [], True)
    assert read([Guess("a", -5.0)]) == ([-5], [], False)


def lists_with(key, gap):
    """The second hypothesis is of another class."""
    others = SENTENCES[4:] + SENTENCES[:4]
    return [
        {"label": label, "nbest": [{"text": text, key: -1.0}, {"text": other, key: -1.0 - gap}]}
        for (text, label), (other, _) in zip(SENTENCES, others, strict=True)
    ]


def test_a_model_takes_other_kinds_of_score_at_face_value(train, tmp_path):
    train(*write_splits(tmp_path, train=lists_with("score", 3000)))
    model = suc_torch.load(tmp_path / "run")
    for key, high, low in [("am_score", -1, -20), ("confidence", 0.99, 0.001)]:
        for first, second, label in [
            ("rent", "play the radio", "pay"),
            ("radio", "pay my bill", "play"),
        ]:
            nbest = [{"text": first, key: high}, {"text": second, key: low}]
            assert model.predict(nbest=nbest).label == label


def test_training_learns_the_scale_of_foreign_acoustic_scores(train, tmp_path):
    confidences = []
    for gap in (10, 1000):
        data = write_splits(tmp_path, train=lists_with("am_score", gap))
        train(*data, "recipe.outer_iterations=0", name=str(gap))
        model = suc_torch.load(tmp_path / str(gap))
        nbest = [Guess("pay", am_score=0.0), Guess("play", am_score=-gap / 5)]
        confidences.append(model.predict(nbest=nbest).confidence)
    assert confidences[0] == pytest.approx(confidences[1], abs=1e-3)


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
