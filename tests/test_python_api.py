"""`suc_torch.train`, and a user's own scorer and loss."""

import json

import numpy as np
import pytest
import torch

import suc_torch
from suc_torch import InputError
from suc_torch.data.manifest import read_input
from suc_torch.data.records import Records
from tests.builders import misheard_rows, vowel, write_jsonl

QUICK = ["embedding=null", "recipe.folds=2"]


class Length(suc_torch.Scorer):
    def __init__(self, classes, unit=1):
        super().__init__()
        self.unit, self.slopes = unit, torch.nn.Parameter(torch.zeros(classes))

    def encode(self, lists):
        return [lists.per_text(lambda texts: [len(text) / self.unit for text in texts])]

    def forward(self, batch, lengths):
        return lengths[..., None] * self.slopes


class Letters(suc_torch.Scorer):
    def __init__(self, classes):
        super().__init__()
        self.layer = torch.nn.Linear(2, classes)

    def encode(self, lists):
        return [lists.per_text(lambda texts: [[len(each), each.count("l")] for each in texts])]

    def forward(self, batch, counts):
        return self.layer(counts)


class Forgetful(Length):
    @classmethod
    def fit(cls, examples):
        scorer = cls(examples.classes)
        scorer.slopes.data[0], scorer.unit = 1, 20
        return scorer


class Undefined(suc_torch.Loss):
    def forward(self, discriminants, labels):
        return discriminants.mean(dim=(1, 2)) * torch.nan


class ScaledLikelihood(suc_torch.Loss):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(()))

    def forward(self, discriminants, labels):
        scores = self.scale * discriminants.logsumexp(dim=1)
        return torch.nn.functional.cross_entropy(scores, labels, reduction="none")


def test_rows_give_the_model_that_the_command_does(train, tmp_path):
    train(f"data.train={write_jsonl(tmp_path / 'a.jsonl', misheard_rows())}", *QUICK)
    expected = suc_torch.load(tmp_path / "run").predict(text="pay a film")
    for rows in (misheard_rows(), tmp_path / "a.jsonl"):
        assert suc_torch.train(rows, overrides=QUICK).predict(text="pay a film") == expected


def test_a_users_scorer_is_trained_saved_and_explained(suc, tmp_path):
    mine = [f"scorers.length._target_={__name__}.Length", "scorers.length.unit=10"]
    # Without a dev set to choose, the last iteration is kept.
    rows = [{"text": "a" * size, "label": size} for size in (2, 30)]
    model = suc_torch.train(rows, output_dir=tmp_path / "run", overrides=[*QUICK, *mine])
    scorer = model.discriminant.by_name["length"]
    assert (scorer.unit, scorer.slopes[0] < 0 < scorer.slopes[1]) == (10, True)

    arguments = (
        "predict",
        f"model_dir={tmp_path / 'run'}",
        f"input={write_jsonl(tmp_path / 'a.jsonl', rows[1:])}",
    )
    with pytest.raises(SystemExit, match=r"would run .*Length.*trust_code"):
        suc(*arguments)
    row = json.loads(suc(*arguments, "trust_code=true", "explain=true"))
    assert row["explanation"]["margins"]["length"] > 0


def test_a_users_scorer_of_vectors_needs_no_dev_set():
    rows = [{"text": text, "label": text} for text in ("pay", "play")]
    model = suc_torch.train(rows, overrides=[*QUICK, f"scorers.mine._target_={__name__}.Letters"])
    assert model.predict(text="play").label == "play"


def test_a_users_loss_has_its_parameters_trained(tmp_path):
    mine = ["loss=likelihood", f"recipe.loss._target_={__name__}.ScaledLikelihood"]
    suc_torch.train(misheard_rows(), output_dir=tmp_path, overrides=[*QUICK, *mine])
    state = torch.load(tmp_path / "checkpoints/last.ckpt", weights_only=True)["state_dict"]
    assert state["loss.scale"] > 1


class Dataset(list):
    """As Hugging Face's is read."""

    features = property(lambda _: {"label": type("ClassLabel", (), {"names": ["no", "yes"]})})


def test_a_datasets_classes_and_recordings():
    table = Dataset([{"label": 1, "audio": {"array": vowel(), "sampling_rate": 16_000}}])
    (row,) = read_input(Records.of("train", table))
    assert row.label == "yes"
    np.testing.assert_array_equal(row.waveform().samples, vowel())


@pytest.mark.parametrize(
    ("rows", "overrides", "message"),
    [
        ([{"label": "a", "text": "b"}, {"label": "a"}], [], "the train set, row 1: it has none of"),
        ({"text": ["a"]}, [], "must be a path, a list of dicts"),
        (misheard_rows(), ["recipe=fast"], "recipe/fast"),
        (misheard_rows(), [f"scorers.keys._target_={__name__}.Length"], "name that is not in use"),
        (misheard_rows(), [f"scorers.a._target_={__name__}.Forgetful"], "not survive saving"),
        (
            misheard_rows(),
            ["loss=likelihood", f"recipe.loss._target_={__name__}.Undefined"],
            "the training loss is nan",
        ),
        (
            misheard_rows(),
            ["scorers.mine._target_=json.JSONDecoder"],
            "no subclass of suc_torch.Scorer",
        ),
    ],
)
def test_bad_input(rows, overrides, message):
    with pytest.raises(InputError, match=message):
        suc_torch.train(rows, overrides=[*QUICK, *overrides])
