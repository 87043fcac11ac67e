import numpy as np
import pytest
from scipy.stats import binomtest

import suc_torch
from suc_torch import InputError
from suc_torch.evaluation.metrics import calibration_error
from suc_torch.evaluation.significance import error_interval, paired_p_value
from suc_torch.model.calibration import Calibration
from suc_torch.model.scope import scope_threshold
from suc_torch.model.weighing import weigh
from suc_torch.scorers.examples import UNSEEN
from tests.builders import (
    SENTENCES,
    misheard_rows,
    misheard_splits,
    read_jsonl,
    write_jsonl,
    write_splits,
)


def held_out(correct, speakers=None):
    count = len(correct)
    speakers = np.arange(count) if speakers is None else np.arange(count) % speakers
    return Calibration(np.ones(2), np.linspace(1, 0.5, count), np.array(correct, bool), speakers)


def test_weighing_recovers_the_weights_that_made_the_labels():
    random = np.random.default_rng(0)
    scores = random.normal(size=(3, 4000, 4))
    labels = (2 * scores[0] + scores[2] + random.gumbel(size=(4000, 4))).argmax(axis=1)
    labels[:5] = UNSEEN
    assert weigh(scores, labels, [(1, 1)] * 3).weights == pytest.approx([2, 0, 1], abs=0.15)


def test_the_threshold_accepts_only_what_the_bound_allows():
    threshold, coverage = held_out([True] * 100 + [False] * 100).threshold(0.9)
    accepted = round(200 * coverage)
    bounds = [
        binomtest(100, n, alternative="greater").proportion_ci().low
        for n in (accepted, accepted + 1)
    ]
    assert bounds[0] >= 0.9 > bounds[1]
    assert threshold == np.linspace(1, 0.5, 200)[accepted - 1]


def test_the_promise_holds_on_new_rows():
    random, kept = np.random.default_rng(0), []
    for _ in range(100):
        confidences = np.sort(random.uniform(0.5, 1, 2000))[::-1]
        calibration = Calibration(
            np.ones(2), confidences, random.random(2000) < confidences, np.arange(2000)
        )
        kept.append((1 + calibration.threshold(0.85)[0]) / 2 >= 0.85)
    assert np.mean(kept) >= 0.9


def test_few_speakers_support_less_than_many():
    assert held_out([True] * 200).threshold(0.95) == (0.5, 1)
    with pytest.raises(
        InputError, match=r"200 held-out rows, of 2 speakers, support 0\.91 at most"
    ):
        held_out([True] * 200, speakers=2).threshold(0.95)


def test_a_precision_out_of_reach_stops_prediction_but_not_training(train, suc, tmp_path):
    metrics = train(*misheard_splits(tmp_path), "target_precision=0.999")
    assert metrics["rejection"]["threshold"] is None
    supported = metrics["rejection"]["supported_precision"]
    arguments = "predict", f"model_dir={tmp_path / 'run'}", f"input={tmp_path / 'vague.jsonl'}"
    write_jsonl(tmp_path / "vague.jsonl", [{"text": "please"}, {"text": "pay my bill"}])
    with pytest.raises(SystemExit, match=f"support {supported:.2f} at most"):
        suc(*arguments, "target_precision=0.999")
    rows = read_jsonl(suc(*arguments, f"target_precision={supported}"))
    assert [row["reason"] for row in rows] == ["low_confidence", None]


def test_requests_that_fit_no_class_are_rejected_by_default():
    model = suc_torch.train([{"text": text, "label": label} for text, label in SENTENCES])
    texts = ["asdf qwer", "what is the capital of peru", "", "settle the bill", "put on some music"]
    found = [model.predict(text=text) for text in texts]
    assert [each.reason for each in found[:3]] == ["out_of_scope", "out_of_scope", "no_speech"]
    assert [each.label for each in found[3:]] == ["pay", "play"]
    assert not model.predict(text="i would like to pay my bill").rejected


def test_examples_that_fit_no_class_are_used(train, tmp_path):
    visits = [{"text": f"pay {each} visit", "label": "oos"} for each in ("a", "the", "my", "one")]
    train(*write_splits(tmp_path, train=misheard_rows() + visits), "out_of_scope_label=OOS")
    prediction = suc_torch.load(tmp_path / "run").predict(text="pay her a visit")
    assert (prediction.label, prediction.reason) == ("oos", "out_of_scope")
    with pytest.raises(SystemExit, match="out_of_scope_label=other: no training row"):
        train(f"data.train={tmp_path / 'train.jsonl'}", "out_of_scope_label=other", name="b")


@pytest.mark.parametrize(("rows", "expected"), [(399, 1.009), (10, 0.75), (0, 0.0)])
def test_the_scope_turns_away_one_good_request_in_forty(rows, expected):
    assert scope_threshold(1 + np.arange(rows) / 1000) == pytest.approx(expected)


def test_calibration_error():
    confidences, wrong = [0.95, 0.95, 0.55, 0.55], [False, False, True, False]
    assert calibration_error(confidences, wrong) == pytest.approx(5)


def test_significance():
    assert error_interval([True] * 10 + [False] * 90) == pytest.approx((5.52, 17.44), abs=0.01)
    assert paired_p_value([False] * 6 + [True], [True] * 7) == pytest.approx(2 / 2**6)
    assert paired_p_value([True], [True]) == 1


def test_a_run_compares_itself_with_the_baselines(train, tmp_path):
    metrics = train(*misheard_splits(tmp_path))
    transcripts, cascade = (metrics["baselines"][name] for name in ("transcripts", "cascade"))
    errors = round(72 * cascade["cer"] / 100)
    assert (transcripts["cer"], metrics["test"]["cer"], errors > 0) == (0, 0, True)
    assert cascade["p_value"] == pytest.approx(min(1, 2 / 2**errors))


def test_the_baselines_get_the_context_too(train, tmp_path):
    rows = [{"text": "yes", "context": f"is it {each}", "label": each} for each in ("tea", "milk")]
    baselines = train(*write_splits(tmp_path, train=rows * 10, test=rows))["baselines"]
    assert [each["cer"] for each in baselines.values()] == [0, 0, 0]
