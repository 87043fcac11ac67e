import json
import shutil

import pytest

import suc_torch
from suc_torch import InputError


@pytest.fixture(scope="module")
def model(run_dir):
    return suc_torch.load(run_dir / "model")


@pytest.fixture
def copy(run_dir, tmp_path):
    return shutil.copytree(run_dir / "model", tmp_path / "moved")


def test_a_prediction(model):
    prediction = model.predict(text="Play the RADIO!")
    assert (prediction.label, prediction.text) == ("play", "Play the RADIO!")
    assert not prediction.rejected
    confidences = [prediction.confidence, *(each.confidence for each in prediction.alternatives)]
    assert confidences == sorted(confidences, reverse=True)
    assert sum(confidences) == pytest.approx(1)


def test_the_text_is_the_winning_hypothesis(train, emission_corpus, tmp_path):
    train(*emission_corpus, "recipe=paper", "recipe.outer_iterations=0")
    model = suc_torch.load(tmp_path / "run")
    nbest = [{"text": "hmm", "score": -1.0}, {"text": "find a hotel", "score": -1.01}]
    prediction = model.predict(nbest=nbest)
    assert (prediction.label, prediction.text) == ("stay", "find a hotel")


@pytest.mark.parametrize("nothing", [{"nbest": []}, {"nbest": [""]}, {"text": "..."}])
def test_silence_is_rejected(model, nothing):
    assert model.predict(**nothing).rejected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"text": "a", "nbest": ["a"]}, "exactly one"),
        ({"audio": [0.0] * 100}, "sample_rate"),
        ({"audio": "gone.wav"}, "gone.wav: no such file"),
        ({"nbest": "pay"}, "must be a list"),
        ({"text": "a" * 50_001}, "the limit is 50,000"),
    ],
)
def test_bad_arguments(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.predict(**arguments)


def test_a_moved_model_still_loads(model, copy):
    assert {path.name for path in copy.iterdir()} == {"model.json", "model.safetensors", "lm.arpa"}
    assert suc_torch.load(copy).predict(text="pay a film") == model.predict(text="pay a film")


def test_a_newer_format_is_refused(copy):
    (copy / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"format_version 99.*upgrade"):
        suc_torch.load(copy)


@pytest.mark.parametrize("name", ["model.json", "model.safetensors"])
def test_a_damaged_model(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:100])
    with pytest.raises(InputError, match="the model is damaged"):
        suc_torch.load(copy)
