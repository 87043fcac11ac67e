import json

import numpy as np
import pytest

import suc_torch
from suc_torch.evaluation.metrics import calibration_error
from suc_torch.evaluation.significance import error_interval, paired_p_value
from suc_torch.model.fusion import UNSEEN, Fusion, Opinions
from suc_torch.training.examples import only_text
from tests.builders import read_jsonl, write_jsonl


def test_fusion_recovers_the_weights_that_made_the_labels():
    random = np.random.default_rng(0)
    scores = random.normal(size=(4000, 4, 3)).astype(np.float32)
    labels = (scores @ [2.0, 0.0, 1.0] + random.gumbel(size=(4000, 4))).argmax(axis=1)
    labels[:5] = UNSEEN
    opinions = Opinions(scores, np.ones(4000, bool), np.zeros((4000, 4), int))
    fusion = Fusion.fit(opinions, labels, [only_text("hello")] * 4000)
    assert fusion.weights[1] == pytest.approx([2, 0, 1], abs=0.15)
    assert fusion.weights[0, 0] < fusion.weights[1, 0]  # Without the recording, it is less sure.
    assert calibration_error(fusion.confidences, list(~fusion.correct)) < 3


@pytest.mark.parametrize(
    ("precision", "expected"), [(0.5, (0.0, 1.0)), (0.75, (0.65, 4 / 6)), (0.9, (0.85, 1 / 6))]
)
def test_the_threshold_accepts_as_much_as_the_precision_allows(precision, expected):
    confidences, correct = [0.9, 0.8, 0.8, 0.7, 0.6, 0.5], [1, 1, 0, 1, 0, 0]
    fusion = Fusion(np.ones((2, 3)), np.array(confidences), np.array(correct, bool))
    assert fusion.threshold(precision) == pytest.approx(expected)


def test_silent_rows_are_no_part_of_the_precision_or_the_coverage():
    scores = np.zeros((4, 2, 3), np.float32)
    scores[:, 0, 0] = [9, 8, 2, 1]
    opinions = Opinions(scores, np.zeros(4, bool), np.zeros((4, 2), int))
    lists = [only_text(""), only_text("a")._replace(has_speech=False), *map(only_text, "ab")]
    fusion = Fusion.fit(opinions, np.array([0, 0, 0, 1]), lists)
    assert fusion.threshold(0.7)[1] == 1 / 4
    assert fusion.threshold(0.5) == (0, 2 / 4)


def test_a_precision_out_of_reach_rejects_everything():
    threshold, coverage = Fusion(np.ones((2, 3)), np.ones(1), np.zeros(1, bool)).threshold(0.5)
    assert threshold > 1
    assert coverage == 0


def test_a_target_precision_in_training_and_in_prediction(train, suc, emission_corpus, tmp_path):
    dev = [{"text": "pay my bill", "label": "pay"}, {"text": "find a hotel", "label": "stay"}]
    dev += [{"text": "zzz", "label": "other"}]
    path = write_jsonl(tmp_path / "dev.jsonl", dev)
    metrics = train(
        emission_corpus[0], f"data.dev={path}", "target_precision=0.9", "recipe.folds=1"
    )
    assert metrics["rejection"]["dev_coverage"] == pytest.approx(200 / 3)
    assert metrics["dev"]["precision"] == 100
    assert suc_torch.load(tmp_path / "run").predict(text="zzz").rejected
    lenient = suc(
        "predict", f"model_dir={tmp_path / 'run'}", f"input={path}", "target_precision=0.5"
    )
    assert not any(row["rejected"] for row in read_jsonl(lenient))


def test_calibration_error():
    confidences, wrong = [0.95, 0.95, 0.55, 0.55], [False, False, True, False]
    assert calibration_error(confidences, wrong) == pytest.approx(5)


def test_significance():
    assert error_interval([True] * 10 + [False] * 90) == pytest.approx((5.52, 17.44), abs=0.01)
    assert paired_p_value([False] * 6 + [True], [True] * 7) == pytest.approx(2 / 2**6)
    assert paired_p_value([True], [True]) == 1


def test_a_run_compares_itself_with_the_baselines(run_dir):
    metrics = json.loads((run_dir / "metrics.json").read_text())
    low, high = metrics["test_cer_interval"]
    assert low <= metrics["test"]["cer"] < high
    for name in ("cascade", "one_best"):
        assert metrics["baselines"][name]["cer"] >= metrics["baselines"]["transcripts"]["cer"]
        assert 0 < metrics["baselines"][name]["p_value"] <= 1
