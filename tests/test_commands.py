import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from suc_torch.commands.main import COMMANDS
from tests.builders import misheard_rows, read_jsonl, vowel, write_jsonl, write_splits

SUC = Path(sys.executable).with_name("suc")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", SUC, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return result.stdout, {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example_without_loading_torch(command):
    output, modules = imported_by(command, "--help")
    assert f"  suc {command} " in output
    assert "torch" not in modules


def test_emissions_never_load_the_acoustic_model(run_dir, corpus_dir):
    _, modules = imported_by("predict", f"model_dir={run_dir}", f"input={corpus_dir}/dev.jsonl")
    assert "transformers" not in modules


def test_the_run_folder(run_dir):
    assert {path.name for path in run_dir.iterdir()} >= {
        "model",
        "metrics.json",
        "report.html",
        "predictions.jsonl",
        "tensorboard",
        "checkpoints",
        "config.yaml",
    }
    metrics = json.loads((run_dir / "metrics.json").read_text())
    assert metrics["dev"]["cer"] == min(row["dev"]["cer"] for row in metrics["iterations"])
    assert metrics["dev"].items() >= metrics["iterations"][metrics["best_iteration"]]["dev"].items()
    start, trained = metrics["stages"]
    assert (start["name"], start["dev_cer"]) == ("start", metrics["iterations"][0]["dev"]["cer"])
    assert trained == {
        "name": "mce",
        "dev_cer": metrics["dev"]["cer"],
        "test_cer": metrics["test"]["cer"],
    }
    assert 0 <= metrics["test"]["oracle_wer"] < metrics["test"]["wer"]
    rows = read_jsonl((run_dir / "predictions.jsonl").read_text())
    assert metrics["test"]["cer"] == 100 * sum(r["label"] != r["reference"] for r in rows) / 36


def test_evaluate_repeats_the_runs_figures(suc, run_dir, corpus_dir):
    output = suc("evaluate", f"model_dir={run_dir / 'model'}", f"data.test={corpus_dir}/test.jsonl")
    assert json.loads(output)["test"] == json.loads((run_dir / "metrics.json").read_text())["test"]


def test_an_unseen_label_is_an_error_and_wer_is_the_first_hypothesis(suc, run_dir, tmp_path):
    rows = [
        {"label": "pay", "text": "Pay my bill.", "nbest": ["pay bill", "pay my bill"]},
        {"label": "new", "text": "stay", "nbest": ["stay"]},
    ]
    test = write_jsonl(tmp_path / "test.jsonl", rows)
    output = suc("evaluate", f"model_dir={run_dir}", f"data.test={test}", "data.synthetic=true")
    metrics = json.loads(output)
    assert metrics["note"] == "synthetic speech"
    assert metrics["test"].items() >= {"cer": 50.0, "wer": 25.0, "oracle_wer": 0.0}.items()


def test_decoded_lists_give_the_same_predictions(suc, run_dir, corpus_dir, tmp_path):
    model, emissions = f"model_dir={run_dir / 'model'}", f"input={corpus_dir}/test.jsonl"
    (tmp_path / "lists.jsonl").write_text(suc("decode", model, emissions))
    direct = suc("predict", model, emissions)
    assert suc("predict", model, f"input={tmp_path / 'lists.jsonl'}") == direct
    rows = read_jsonl(direct)
    assert [row["id"] for row in rows] == [f"test{index}" for index in range(36)]
    assert list(rows[0]) == [
        "id",
        "label",
        "confidence",
        "rejected",
        "reason",
        "text",
        "alternatives",
        "slots",
    ]


def test_the_transcript_never_reaches_a_prediction(suc, run_dir, tmp_path):
    rows = [{"nbest": nbest, "text": "find a hotel"} for nbest in (["pay my bill"], [])]
    output = suc(
        "predict", f"model_dir={run_dir}", f"input={write_jsonl(tmp_path / 'a.jsonl', rows)}"
    )
    assert [row["text"] for row in read_jsonl(output)] == ["pay my bill", ""]


def test_a_bad_row_does_not_stop_the_others(suc, run_dir, tmp_path, capsys):
    rows = [{"text": "pay my bill"}, {"id": "bad", "nbest": 3}, {"text": "play my song"}]
    path = write_jsonl(tmp_path / "call (1), ünï's=x.jsonl", rows)
    with pytest.raises(SystemExit, match="row 2: nbest must be a list"):
        suc("predict", f"model_dir={run_dir}", f"input={path}")
    lines = read_jsonl(capsys.readouterr().out)
    assert [line.get("label") for line in lines] == ["pay", None, "play"]
    assert lines[1].keys() == {"id", "error"}


def test_own_data_replaces_an_experiments_corpus_and_the_run_ends_with_tables(suc, tmp_path):
    data = [
        *write_splits(tmp_path, train=misheard_rows(), test=misheard_rows(1)),
        "data.synthetic=true",
        "data.limit=30",
        "embedding=null",
    ]
    output = suc("train", "+experiment=dstc2", *data, f"output_dir={tmp_path / 'run'}")
    for words in ("The start", "(cascade)", "on transcripts", "Test results (synthetic speech)"):
        assert words in output
    assert json.loads((tmp_path / "run/metrics.json").read_text())["test"]["utterances"] == 30


def test_a_checkpoint_folder_as_the_acoustic_model(suc, train, tiny_checkpoint, tmp_path):
    for label, hertz in [("low", 100), ("low", 110), ("high", 200), ("high", 210)]:
        (tmp_path / "calls" / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "calls" / label / f"{hertz}.wav", vowel(pitch=hertz), 16_000)
    for name in ("run", "from the cache"):
        train(f"data.train={tmp_path / 'calls'}", f"acoustic_model={tiny_checkpoint}", name=name)
    assert len({path.read_bytes() for path in tmp_path.glob("*/model/*.safetensors")}) == 1
    output = suc("predict", f"model_dir={tmp_path / 'run'}", f"input={tmp_path / 'calls' / 'low'}")
    assert [row["id"] for row in read_jsonl(output)] == ["100.wav", "110.wav"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "holds a finished run"),
        (["overwrite=true", "data.test=gone.csv"], "gone.csv: no such file"),
        (["overwrite=true", "lm.arpa=gone.arpa"], "gone.arpa: No such file"),
        (["overwrite=true", "decoder.beam_size=0"], "decoder.beam_size=0: input should be greater"),
        (["overwrite=true", "recipe=paper", "recipe.loss.eta=0"], "eta=0: input should be greater"),
        (["overwrite=true", "trainer.speed=9"], "trainer: .*'speed'"),
        (["overwrite=true", "data.limit=1"], "two classes or more"),
        (["overwrite=true", "trainer.precision=64"], "precision must be 32"),
        (["resume=true", "seed=5"], "it began with seed=0, not 5"),
    ],
)
def test_a_refused_run_loses_nothing(suc, run_dir, emission_corpus, tmp_path, arguments, message):
    folder = shutil.copytree(run_dir, tmp_path / "run")
    before = files_in(folder)
    with pytest.raises(SystemExit, match=f"^error: .*{message}[^\n]*$"):
        suc("train", *emission_corpus, "embedding=null", f"output_dir={folder}", *arguments)
    assert files_in(folder) == before


def test_a_missing_setting(suc):
    with pytest.raises(SystemExit, match=r"model_dir=\.\.\. is required"):
        suc("predict", "input=a.wav")


def test_each_job_of_a_sweep_has_its_folder(suc, emission_corpus, tmp_path):
    sweep = [
        "recipe=paper,default",
        "trainer.max_epochs=1",
        "embedding=null",
        f"output_dir={tmp_path}",
    ]
    suc("train", "--multirun", *emission_corpus, *sweep)
    assert sorted(path.parent.name for path in tmp_path.glob("*/metrics.json")) == [
        "recipe=default",
        "recipe=paper",
    ]


def test_a_run_is_not_resumed_on_changed_data(train, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", misheard_rows())
    first = train(f"data.train={path}", "recipe.outer_iterations=0")
    assert train(f"data.train={path}", "recipe.outer_iterations=0", "resume=true") == first
    path.write_text(path.read_text().replace('"label": "pay"', '"label": "zz"'))
    with pytest.raises(SystemExit, match="the data has changed"):
        train(f"data.train={path}", "resume=true")


def test_resuming_needs_the_runs_folder(suc):
    with pytest.raises(SystemExit, match="needs the output_dir="):
        suc("train", "resume=true")


def test_the_users_own_files_are_not_replaced(train, emission_corpus, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(SystemExit, match=r"config\.yaml would be replaced"):
        train(*emission_corpus, name=".")


def test_mixed_precision_with_clipping(train, emission_corpus):
    options = ["precision=bf16-mixed", "gradient_clip_val=5", "max_epochs=1"]
    assert train(*emission_corpus, *(f"trainer.{each}" for each in options))["test"]["cer"] < 20
