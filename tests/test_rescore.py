import json
import shutil

import numpy as np
import pytest
from fastapi.testclient import TestClient

import suc_torch
from suc_torch.commands.launch import launch
from suc_torch.data.corpus import speaker_folds
from suc_torch.data.utterance import Hypothesis, Utterance
from suc_torch.evaluation.significance import bootstrap_p_value
from suc_torch.model.rescorer import TunedScores
from suc_torch.serving.app import make_app
from tests.builders import SENTENCES, misheard_rows, misheard_splits, read_jsonl, write_jsonl
from tests.test_inspection import Page

ONLY_FEATURES = ["lm.order=null", "starts=2"]


def with_non_words(seed):
    """The recogniser often prefers a hypothesis that has a non-word."""
    random = np.random.default_rng(seed)
    rows = []
    for index, (text, _) in enumerate(SENTENCES):
        text = f"he said that he was {text}"
        last = text.split()[-1]
        texts = [text.upper(), text.removesuffix(last) + "qzxwvkjhg"[: len(last)]]
        scored = sorted(zip(random.normal(size=2).tolist(), texts, strict=True), reverse=True)
        nbest = [{"text": f"{each} <script>", "score": score} for score, each in scored]
        rows.append({"id": f"u{index}", "speaker": index % 12, "text": text, "nbest": nbest})
    return rows


def unlearnable(seed):
    random, words = np.random.default_rng(seed), " ".join(t for t, _ in SENTENCES).split()
    lists = [[" ".join(random.choice(words, 6)) for _ in range(4)] for _ in range(60)]
    return [{"text": random.choice(nbest), "nbest": nbest} for nbest in lists]


def has_q(sentence):
    return "q" in sentence


def splits_in(folder, dev, test):
    paths = write_jsonl(folder / "dev.jsonl", dev), write_jsonl(folder / "test.jsonl", test)
    return [f"data.dev={paths[0]}", f"data.test={paths[1]}"]


@pytest.fixture
def data(tmp_path):
    return splits_in(tmp_path, with_non_words(0), with_non_words(1))


@pytest.fixture
def rescore(suc, tmp_path):
    def run(*arguments, name="run"):
        suc("rescore", *arguments, f"output_dir={tmp_path / name}")
        return json.loads((tmp_path / name / "metrics.json").read_text())

    return run


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rescored")
    data = splits_in(folder, with_non_words(0), with_non_words(1))
    launch("rescore", [*data, "lm.order=null", f"output_dir={folder / 'run'}"])
    return folder / "run"


def test_it_finds_what_helps_and_proves_it_on_held_out_lists(finished):
    metrics = json.loads((finished / "metrics.json").read_text())
    test = metrics["test"]
    assert test["baseline_wer"] > 4
    assert test["wer"] == test["oracle_wer"] == 0
    assert test["p_value"] < 0.01
    assert metrics["cross_validation"]["families"][1:] in (["word_frequency"], ["rare_words"])
    assert len(metrics["starts"]) == len(metrics["weights"][0]["standardised"]) == 8


def test_every_interface_gives_the_runs_answers(finished, suc, tmp_path):
    moved, test = (
        shutil.copytree(finished / "model", tmp_path / "m"),
        finished.parent / "test.jsonl",
    )
    kept = read_jsonl((finished / "predictions.jsonl").read_text())
    printed = read_jsonl(suc("predict", f"model_dir={moved}", f"input={test}"))
    assert printed == [
        {"id": row["id"], "text": row["reference"].upper() + " <script>"} for row in kept
    ]
    evaluated = json.loads(suc("evaluate", f"model_dir={moved}", f"data.test={test}"))
    assert evaluated["test"] == json.loads((finished / "metrics.json").read_text())["test"]

    model, nbest = suc_torch.load(moved), ["pay my qzxw", "Pay my bill"]
    assert model.predict(nbest=nbest).text == "Pay my bill"
    assert model.predict(nbest=[]).text == ""
    client = TestClient(make_app(lambda: model))
    assert client.post("/predict", json={"nbest": nbest}).json() == {"text": "Pay my bill"}
    assert client.post("/predict", json={"text": "a"}).status_code == 422


def test_feature_hunting(finished):
    rows = {row["feature"]: row for row in read_jsonl((finished / "features.jsonl").read_text())}
    non_words, pronouns = rows["non-word"], rows["repeated pronoun"]
    tops = [row["nbest"][0]["text"] for row in with_non_words(0)]
    assert non_words["references"] == 0
    assert non_words["top"]["count"] == sum("qzx" in text for text in tops)
    assert non_words["all"]["p_value"] < 0.05
    assert "qzx" in non_words["examples"][0]["top"]
    assert (pronouns["top"]["ratio"], pronouns["top"]["p_value"]) == (1, 1)

    page = Page((finished / "report.html").read_text())
    assert "script" not in page.tags
    assert "<script>" in page.text
    assert len(page.links) == 2


@pytest.mark.parametrize("objective", ["expected_errors", "top1_errors"])
def test_where_nothing_helps_the_baseline_stays(rescore, suc, tmp_path, objective):
    data = splits_in(tmp_path, unlearnable(0), unlearnable(1))
    output = suc("rescore", *data, f"objective={objective}", f"output_dir={tmp_path / 'a'}")
    assert "keeps the baseline" in " ".join(output.split())
    test = json.loads((tmp_path / "a/metrics.json").read_text())["test"]
    assert (test["wer"], test["p_value"]) == (test["baseline_wer"], 1)
    unguarded = rescore(*data, f"objective={objective}", "select=false", "starts=1")
    assert unguarded["dev"]["wer"] < unguarded["dev"]["baseline_wer"] - 20


def test_the_lm_of_dev_is_saved_and_test_transcripts_change_nothing(rescore, tmp_path):
    data = splits_in(tmp_path, misheard_rows(), with_non_words(1))
    first = rescore(*data, "features=none")
    assert first["cross_validation"]["families"] == ["recogniser", "ngram"]
    assert (
        suc_torch.load(tmp_path / "run").predict(nbest=["pay bill my", "pay my bill"]).text
        == "pay my bill"
    )
    write_jsonl(tmp_path / "test.jsonl", [row | {"text": "a b"} for row in with_non_words(1)])
    assert rescore(*data, "features=none", name="b")["weights"] == first["weights"]


@pytest.mark.parametrize("leak", ["lm.text", "data.test"])
def test_the_lm_never_learns_the_transcripts_that_it_is_judged_on(rescore, tmp_path, leak):
    dev, test = unlearnable(0), unlearnable(1)
    (tmp_path / "all.txt").write_text("\n".join(row["text"] for row in dev + test))
    if leak == "data.test":
        test = [
            row | {"nbest": [*other["nbest"][:2], row["text"], *other["nbest"][2:]]}
            for row, other in zip(dev, test, strict=True)
        ]
    extra = [f"lm.text={tmp_path / 'all.txt'}"] * (leak == "lm.text")
    metrics = rescore(*splits_in(tmp_path, dev, test), "features=none", "select=false", *extra)
    assert min(metrics[split]["wer"] for split in ("cross_validation", "test")) > 50


def test_the_same_lists_are_refused_as_dev_and_test(rescore, tmp_path):
    with pytest.raises(SystemExit, match="72 of the 72 test rows are also in the dev set"):
        rescore(*splits_in(tmp_path, with_non_words(0), with_non_words(0)))


def test_scores_of_another_kind_give_way_to_typical_ones():
    tuning = [
        [Hypothesis("a", -10.0, -5.0), Hypothesis("b", -10.0 - gap, -4.0)] for gap in (80, 90, 700)
    ]
    read = TunedScores.of(tuning)
    assert read(tuning[0]).tolist() == [[0, -1, 0], [-80, 0, 0]]
    foreign = [Hypothesis(text, confidence=0.9 / rank) for rank, text in enumerate("abc", 1)]
    assert read(foreign).tolist() == [[0, -1, 0], [-90, 0, 0], [-90, 0, 0]]


def test_a_users_feature_runs_only_when_trusted(rescore, suc, data, tmp_path):
    mine = f"features.mine._target_={__name__}.has_q"
    assert rescore(*data, *ONLY_FEATURES, "features=none", mine)["test"]["wer"] == 0
    arguments = ["predict", f"model_dir={tmp_path / 'run'}", f"input={tmp_path / 'test.jsonl'}"]
    with pytest.raises(SystemExit, match=r"would run .*has_q.*trust_code=true"):
        suc(*arguments)
    assert "qz" not in suc(*arguments, "trust_code=true")


def test_rows_without_transcripts_or_scores(rescore, tmp_path, capsys):
    rows = [row | {"nbest": [each["text"] for each in row["nbest"]]} for row in with_non_words(0)]
    rows += [{"nbest": ["a"]}, {"text": "silence", "nbest": []}]
    path = write_jsonl(tmp_path / "a.jsonl", rows)
    metrics = rescore(
        f"data.dev={path}", *ONLY_FEATURES, "features=none", "features.rare_words=true"
    )
    assert metrics["dev"]["utterances"] == len(rows) - 1
    assert metrics["dev"]["wer"] < metrics["dev"]["baseline_wer"] / 2
    assert metrics["test"]["wer"] is None


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"nbest": ["a"]}], "no row has a transcript"),
        ([{"text": "a"}], "needs an nbest list"),
        ([{"text": "a", "nbest": ["a"]}, {"text": "a"}], "row 2: rescoring needs an nbest list"),
        ([{"text": "a", "nbest": ["a"]}], "two dev lists or more"),
        ([{"text": "[noise]", "nbest": ["a"]}] * 2, "and words in their text"),
        ([r | {"nbest": r["nbest"][::-1]} for r in with_non_words(0)], "the scores rise"),
    ],
)
def test_unusable_lists(rescore, tmp_path, rows, message):
    with pytest.raises(SystemExit, match=message):
        rescore(f"data.dev={write_jsonl(tmp_path / 'a.jsonl', rows)}")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "arguments", [["decode"], ["predict", "explain=true"], ["predict", "target_precision=0.9"]]
)
def test_what_only_a_classifier_can_do(suc, finished, arguments):
    with pytest.raises(SystemExit, match="is a rescoring model"):
        suc(*arguments, f"model_dir={finished}", f"input={finished.parent / 'test.jsonl'}")


def test_a_finished_run_is_kept(suc, finished, data):
    with pytest.raises(SystemExit, match="holds a finished run"):
        suc("rescore", *data, f"output_dir={finished}")


def test_folds_keep_speakers_apart():
    rows = [Utterance("", speaker=name) for name in "aabbbcdddd"]
    folds = speaker_folds(rows, 3, seed=0)
    assert sorted("".join(rows[row].speaker for row in fold) for fold in folds) == [
        "aac",
        "bbb",
        "dddd",
    ]
    assert list(map(len, speaker_folds(rows[5:], 5, seed=0))) == [1] * 5  # One has most rows.


def test_the_bootstrap():
    gains = np.array([-1.0] * 60 + [1.0] * 40)
    assert bootstrap_p_value(gains, [None] * 100) == pytest.approx(0.052, abs=0.01)
    # The same gains mean less when they come from twelve speakers of twenty.
    assert bootstrap_p_value(gains, [str(row // 5) for row in range(100)]) > 0.3
    assert bootstrap_p_value(-np.ones(3), [None] * 3) == 0.25
    noise = np.random.default_rng(0).normal(size=400)
    assert bootstrap_p_value(noise - noise.mean() + 0.098, [None] * 400) == pytest.approx(
        0.05, abs=0.01
    )


def says_play_for_pay(sentence):
    return any(text in sentence for text in ("play my bill", "play the rent", "play a friend"))


def test_sentence_features_as_a_term_of_the_discriminant(train, tmp_path):
    options = ["recipe=paper", "recipe.lm_step=0"]
    options += [
        "recipe.classifier_step=0",
        "recipe.feature_weights_step=0.3",
    ]
    options += misheard_splits(tmp_path)
    plain = train(*options, name="plain")
    helped = train(*options, f"features.mine._target_={__name__}.says_play_for_pay")
    assert helped["test"]["cer"] < plain["test"]["cer"]
    model = suc_torch.load(tmp_path / "run", trust_code=True)
    assert model.discriminant.scorers.sentence.weights.item() < 0
    assert model.predict(nbest=misheard_rows()[0]["nbest"]).text == "pay my bill"
