"""Nothing is lost: not the user's files, and not an earlier run."""

import errno
import json
import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import pytest
import soundfile

import suc_torch
from suc_torch import InputError
from suc_torch.pipeline import contents
from suc_torch.pipeline.folder import STAGING, RunFolder
from suc_torch.training.module import JointTraining
from tests.builders import misheard_rows, read_jsonl, vowel, write_jsonl, write_splits
from tests.test_commands import files_in

QUICK = [
    "recipe.outer_iterations=1",
    "recipe.inner_iterations=1",
    "recipe.folds=1",
    "embedding=null",
]
NAMES = (*contents.TRAINING_RESULTS, *contents.PROGRESS)


class Killed(BaseException):
    pass


@pytest.fixture
def data(tmp_path):
    return [*write_splits(tmp_path, train=misheard_rows()), *QUICK]


@pytest.fixture
def finished(run_dir, tmp_path):
    return shutil.copytree(run_dir, tmp_path / "run")


def write(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_a_folder_is_locked_from_the_start(train, data, tmp_path):
    first = RunFolder(tmp_path / "run", {}, NAMES)
    with first.claimed(), pytest.raises(SystemExit, match="another run is using"):
        train(*data, "overwrite=true")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("flag", ["overwrite=false", "overwrite=true", "resume=true"])
@pytest.mark.parametrize(
    "name",
    [
        "model/model.json",
        "model/weights.h5",
        "checkpoints/config.yaml",
        "metrics.json",
        "tensorboard",
    ],
)
def test_another_tools_files_are_never_replaced(train, data, tmp_path, name, flag):
    path = write(tmp_path / "run" / name, '{"format_version": 1, "test": {}}')
    with pytest.raises(SystemExit, match="move it, or choose another output_dir"):
        train(*data, flag)
    assert list(files_in(tmp_path / "run")) == [path]


@pytest.mark.parametrize("flag", ["overwrite=true", "resume=true"])
def test_the_users_files_outlast_a_second_run(train, data, tmp_path, flag):
    events = write(tmp_path / "run/tensorboard/events.out.tfevents.1.other")
    train(*data)
    notes = [write(tmp_path / "run" / name) for name in ("model/notes.txt", "features.jsonl")]
    train(*data, flag)
    assert [path.read_text() for path in (events, *notes)] == ["mine"] * 3
    assert not (tmp_path / "run" / STAGING).exists()


@pytest.mark.parametrize("setting", ["data.train=predictions.jsonl", "lm.arpa=model/lm.arpa"])
def test_an_input_is_never_replaced(train, data, finished, monkeypatch, setting):
    monkeypatch.chdir(finished)
    with pytest.raises(SystemExit, match="is an input of this run"):
        train(*data, setting, "overwrite=true")


def test_a_file_that_appears_during_a_run_is_not_replaced(train, data, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(JointTraining, "on_train_end", lambda _: write(tmp_path / "run/config.yaml"))
        with pytest.raises(SystemExit, match=r"config\.yaml has appeared"):
            train(*data)
    assert (tmp_path / "run/config.yaml").rename(tmp_path / "moved").read_text() == "mine"
    assert train(*data, "resume=true")["dev"]["utterances"] > 0


def test_a_linked_model_is_not_replaced(train, data, run_dir, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/model").symlink_to(shutil.copytree(run_dir / "model", tmp_path / "in use"))
    with pytest.raises(SystemExit, match="is a link"):
        train(*data, "overwrite=true")


def test_an_overwrite_leaves_the_old_run_whole_until_it_ends(train, data, finished):
    before = files_in(finished)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(JointTraining, "training_step", lambda *_: sys.exit("crash"))
        with pytest.raises(SystemExit, match="crash"):
            train(*data, "overwrite=true")
    assert files_in(finished).items() >= before.items()
    train(*data, "resume=true")
    assert not files_in(finished).items() & before.items()


def test_a_kill_at_any_moment_of_the_swap_mixes_no_runs(run_dir, tmp_path):
    def die_after(steps, function):
        def dying(*arguments, **options):
            if next(steps) >= limit:
                raise Killed
            return function(*arguments, **options)

        return dying

    for limit in count():
        path = shutil.copytree(run_dir, tmp_path / str(limit))
        old, folder = files_in(path), RunFolder(path, {}, NAMES, overwrite=True)
        folder.begin("new")
        try:
            with pytest.MonkeyPatch.context() as patch, folder.publishing({}) as results:
                for name in (*contents.MODEL_FILES, contents.REPORT):
                    write(results / name, "new")
                steps = count()
                for name in ("unlink", "rename", "replace"):
                    patch.setattr(os, name, die_after(steps, getattr(os, name)))
            break
        except Killed:
            left = {k: v for k, v in files_in(path).items() if STAGING not in k.parts}
        assert left.items() <= old.items() or not left.items() & old.items()
        if path / "metrics.json" in left:
            assert left == old or left[path / "report.html"] == b"new"
        if left != old:  # The next run finishes the swap.
            with pytest.raises(InputError), RunFolder(path, {}, NAMES).claimed():
                pass
            assert {(path / name).read_text() for name in contents.MODEL_FILES} == {"new"}
            assert (path / "metrics.json").read_text() == "{}\n"
    assert limit > 15


def test_resuming_keeps_the_threshold(train, data, tmp_path):
    first = train(*data, "target_precision=0.5")
    threshold = suc_torch.load(tmp_path / "run").threshold
    assert threshold > 0
    for _ in range(2):
        assert train(*data, "resume=true")["rejection"] == first["rejection"] is not None
    assert suc_torch.load(tmp_path / "run").threshold == threshold


def test_resuming_notices_other_speakers(train, tmp_path):
    def splits(speakers):
        rows = [row | {"speaker": n % speakers} for n, row in enumerate(misheard_rows())]
        return write_splits(tmp_path, train=rows, dev=misheard_rows(1))

    train(*splits(4), *QUICK)
    with pytest.raises(SystemExit, match="the data has changed"):
        train(*splits(5), *QUICK, "resume=true")


def test_a_stray_slurm_checkpoint_is_not_loaded(train, data, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "hpc_ckpt_1.ckpt").parent)
    monkeypatch.setenv("SLURM_NTASKS", "4")  # As in a batch script, without srun.
    assert len(train(*data)["iterations"]) == 2


def test_sigterm_is_no_success(train, data, tmp_path, monkeypatch):
    monkeypatch.setattr(
        JointTraining, "on_train_batch_end", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    with pytest.raises(SystemExit) as caught:
        train(*data)
    assert caught.value.code == 143
    assert not (tmp_path / "run/metrics.json").exists()


@pytest.mark.parametrize("name", ["last.ckpt", "model.safetensors", "lm.arpa", "report.html"])
def test_a_full_disk_is_one_line_and_spares_the_old_run(train, data, finished, monkeypatch, name):
    before, replace = files_in(finished), Path.replace

    def full(scratch, path):
        if path.name == name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(scratch, path)

    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(
        SystemExit, match=f"^error: cannot write .*{name}: No space left on device$"
    ):
        train(*data, "overwrite=true")
    assert files_in(finished).items() >= before.items()


@pytest.mark.parametrize(
    "name", ["~x.jsonl", "${x}.jsonl", "${.jsonl", "'a.jsonl", '"a" b.jsonl', r"\${x}.jsonl"]
)
def test_any_name_is_a_files_name(suc, run_dir, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_jsonl(Path(name), [{"text": "pay my bill", "label": "pay"}])
    assert json.loads(suc("predict", f"model_dir={run_dir}", f"input={name}"))["label"] == "pay"
    assert (
        json.loads(suc("evaluate", f"model_dir={run_dir}", f"data.test={name}"))["test"]["cer"] == 0
    )


def test_a_folders_name_can_still_refer_to_a_setting(suc, data, tmp_path):
    suc("train", *data, "seed=7", f"output_dir={tmp_path}/${{seed}}")
    assert (tmp_path / "7/metrics.json").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_names_in_latin_1(suc, tiny_checkpoint, tmp_path):
    calls = tmp_path / os.fsdecode("café".encode("latin-1"))
    for number in range(8):
        path = write(calls / str(number % 2) / f"{calls.name}{number}.wav")
        with path.open("wb") as file:
            soundfile.write(file, vowel(pitch=100 + 10 * number), 16_000, format="WAV")
    output = tmp_path / "run"
    suc(
        "train",
        f"data.train={calls}",
        f"acoustic_model={tiny_checkpoint}",
        f"output_dir={output}",
        *QUICK,
    )
    (row,) = read_jsonl((output / "predictions.jsonl").read_text())
    assert (calls / row["id"]).is_file()
