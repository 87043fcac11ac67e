"""Sweeps, comparisons, TensorBoard and the report."""

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.builders import misheard_rows, misheard_splits, read_jsonl, vowel_splits, write_jsonl


def test_tensorboard_shows_the_method_at_work(run_dir):
    board = EventAccumulator(str(run_dir / "tensorboard")).Reload()
    tags = board.Tags()
    assert {"dev/loss", "weights/svm", "gradient_norm/classifier"} < set(tags["scalars"])
    assert {"mce/d", "mce/beta"} == set(tags["histograms"])
    assert "dev/wer_against_cer" in tags["images"]
    changes = [each.value for each in board.Scalars("lm/max_change")]
    assert changes[0] == 0 < changes[1] < changes[-1]
    assert [each.step for each in board.Scalars("gradient_norm/lm")] == [1, 2, 3, 4]
    table = board.Tensors("lm/moved_ngrams/text_summary")[-1].tensor_proto.string_val[0].decode()
    assert f"{changes[-1]:.3f}" in table
    assert "<" not in table


def test_a_sweep_names_its_jobs_and_can_be_compared(suc, tmp_path):
    data, sweep = misheard_splits(tmp_path), tmp_path / "sweep"
    options = [
        "embedding=null",
        "recipe.folds=1",
        "recipe.outer_iterations=1",
        f"output_dir={sweep}",
    ]
    output = suc("train", *data, "loss.eta=1,2", "-m", "seed=range(3,4)", *options)
    names = ["recipe.loss.eta=1,seed=3", "recipe.loss.eta=2,seed=3"]
    assert sorted(path.name for path in sweep.iterdir()) == names
    assert all(name in output.partition("The sweep")[2] for name in names)
    saved = suc("compare", f"runs={sweep}")
    assert "on 72 utterances" in saved
    assert suc("compare", f"runs=[{sweep / names[0]},{sweep / names[1]}]", data[2]) == saved


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        (["loss=likelihood", "loss.eta=2"], "has no eta; choose loss=class_mce or loss=paired_mce"),
        (["recipe=paper", "recipe.loss.rule=max"], "paired_mce has no rule; choose loss=class_mce"),
        (["loss.gamma=2"], "no built-in loss has"),
    ],
)
def test_a_key_of_another_loss_says_which(train, options, fault):
    with pytest.raises(SystemExit, match=fault):
        train(*options)


def write_run(folder, labels):
    folder.mkdir()
    rows = [
        {"id": f"u{n}", "reference": "a", "label": label, "text": f"[red]text {n}\x1b"}
        for n, label in enumerate(labels)
    ]
    return write_jsonl(folder / "predictions.jsonl", rows[:: 1 - 2 * (len(folder.name) % 2)]).parent


def test_a_comparison(suc, tmp_path):
    old, new = write_run(tmp_path / "old", "bbbbbbaaaa"), write_run(tmp_path / "next", "aaaaaacaaa")
    lines = [
        " ".join(line.split())
        for line in suc("compare", f"runs=[{old},{new}]", "shown=2").splitlines()
    ]
    assert "old 60.00 31.3 to 83.2" in lines
    assert "next 10.00 1.8 to 40.4 6 1 0.12" in lines
    assert "a 10 6 1 (-5)" in lines
    assert r"u6 [red]text 6\x1b a broken c" in lines
    assert any("5 more flipped" in line for line in lines)
    with pytest.raises(SystemExit, match="different utterances"):
        suc("compare", f"runs=[{old},{write_run(tmp_path / 'other', 'aa')}]")


def test_a_partly_labelled_sheet_lists_what_to_label_next(train, tmp_path):
    texts = ["pay my bill now", "stay and play", "Stay and play!", "[noise]"]
    rows = misheard_rows() + [{"text": text, "label": ""} for text in texts]
    train(f"data.train={write_jsonl(tmp_path / 'a.jsonl', rows)}", "recipe.outer_iterations=0")
    listed = read_jsonl((tmp_path / "run/to-label.jsonl").read_text())
    assert [row["text"] for row in listed] == ["stay and play", "pay my bill now"]
    assert listed[0]["place"].endswith("row 74")
    assert "Worth labelling next" in (tmp_path / "run/report.html").read_text()
    with pytest.raises(SystemExit, match="row 73: it has no label"):
        train(f"data.train={tmp_path}/a.jsonl", f"data.test={tmp_path}/a.jsonl", name="other")


def test_the_report_plays_its_worst_recordings(train, tiny_checkpoint, tmp_path):
    data = vowel_splits(tmp_path)
    rows = read_jsonl((tmp_path / "test.jsonl").read_text())
    write_jsonl(tmp_path / "test.jsonl", [rows[0], rows[1] | {"label": "never seen"}])
    train(*data, f"acoustic_model={tiny_checkpoint}", "recipe.outer_iterations=0")
    report = (tmp_path / "run/report.html").read_text()
    assert '<audio controls preload="none" src="data:audio/mpeg;base64,' in report
    assert report.index("classification error") < report.index("CER")


def test_a_comparison_counts_slots_and_tells_sets_apart_by_their_words(suc, tmp_path):
    for name, more in {"a": {}, "b": {"slot_errors": 2}, "c": {"digest": "other"}}.items():
        row = {
            "id": "1",
            "reference": "x",
            "label": "x",
            "text": "hi",
            "digest": "d",
            "slot_errors": 0,
        }
        (tmp_path / name).mkdir()
        write_jsonl(tmp_path / name / "predictions.jsonl", [row | more])
    assert "x, wrong slots" in suc("compare", f"runs=[{tmp_path}/a,{tmp_path}/b]")
    with pytest.raises(SystemExit, match="different utterances"):
        suc("compare", f"runs=[{tmp_path}/a,{tmp_path}/c]")
