"""Real processes, over gloo on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
import torch
from safetensors.torch import load_file

from suc_torch.pipeline import given
from tests.builders import (
    misheard_rows,
    misheard_splits,
    read_jsonl,
    vowel,
    vowel_splits,
    write_jsonl,
    write_splits,
)
from tests.test_adaptation import ADAPT, learnt_adapters
from tests.test_training import PAPER, TWO_BY_TWO

SCRIPT = Path(__file__).with_name("observed_train.py")
TWO_NODES = ["trainer.accelerator=cpu", "trainer.num_nodes=2"]


def start(folder, arguments, environments=({},), launcher=()):
    """Run in `folder`, with the default output_dir. Returns each process's result."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    common = {"OBSERVED": str(folder), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    common |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "SUC_CACHE": str(folder)}
    command = [
        sys.executable,
        *(each.format(port=port) for each in launcher),
        SCRIPT,
        "embedding=null",
        *arguments,
    ]
    processes = [
        subprocess.Popen(
            command, cwd=folder, env=os.environ | common | each, stderr=subprocess.PIPE
        )
        for each in environments
    ]
    try:
        return [(each.communicate(timeout=600)[1].decode(), each.returncode) for each in processes]
    finally:
        for each in processes:
            each.kill()


@pytest.fixture
def compare(train, tmp_path):
    """Check a run of two processes against one, and return their two records."""

    def run(arguments, distribution, **how):
        alone = train(*arguments)
        for log, status in start(tmp_path, [*arguments, *distribution], **how):
            assert status == 0, log
        (folder,) = (tmp_path / "runs").iterdir()
        together = json.loads((folder / "metrics.json").read_text())
        assert together["test"] == pytest.approx(alone["test"], abs=0.01)
        assert together["best_iteration"] == alone["best_iteration"]
        ids = [
            [row["id"] for row in read_jsonl((each / "predictions.jsonl").read_text())]
            for each in (folder, tmp_path / "run")
        ]
        assert ids[0] == ids[1]
        models = (
            load_file(each / "model/model.safetensors") for each in (folder, tmp_path / "run")
        )
        torch.testing.assert_close(*models, atol=1e-3, rtol=1e-3)

        first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
        for key in ("parameters", "scales"):
            torch.testing.assert_close(first[key], second[key], atol=0, rtol=0)
        return first, second

    return run


def test_two_devices(compare, emission_corpus):
    # 72 rows in batches of 71 leave one process with nothing in the last step.
    first, second = compare(
        [*emission_corpus, *PAPER, "recipe.batch_size=71", "recipe.classifier_step=auto"],
        ["trainer=ddp_cpu"],
    )
    assert first["decoded"] == second["decoded"] > 0


def test_two_nodes_with_uneven_shares(compare, emission_corpus):
    nodes = [{"NODE_RANK": rank} for rank in "01"]
    arguments = [*emission_corpus, *TWO_BY_TWO, "data.limit=35", "recipe.batch_size=17"]
    first, second = compare(arguments, TWO_NODES, environments=nodes)
    assert first["decoded"] / 18 == second["decoded"] / 17


def test_two_processes_share_a_surplus(compare, tmp_path, monkeypatch):
    monkeypatch.setenv("CORE_ROWS", "64")
    monkeypatch.setattr(given, "MAX_CORE_ROWS", 64)
    data = write_splits(
        tmp_path,
        train=misheard_rows() + misheard_rows(3),
        dev=misheard_rows(1),
        test=misheard_rows(2),
    )
    compare(
        [
            *data,
            "classifier.batch_size=3",
            "classifier.passes=1",
            "recipe.folds=2",
            "recipe.outer_iterations=0",
        ],
        ["trainer=ddp_cpu"],
    )


def test_torchrun_shares_the_recordings(compare, tiny_checkpoint, tmp_path):
    for number in range(11):
        pitch = 100 * (1 + number % 2) + number
        soundfile.write(tmp_path / f"{number}.wav", vowel(pitch=pitch), 16_000)
    rows = [{"audio": f"{number}.wav", "label": number % 2} for number in range(11)]
    splits = {"train": rows[:8], "dev": rows[8:10], "test": rows[10:]}
    data = [f"data.{k}={write_jsonl(tmp_path / f'{k}.jsonl', v)}" for k, v in splits.items()]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    records = compare(
        [*data, *TWO_BY_TWO, f"acoustic_model={tiny_checkpoint}"],
        ["trainer.accelerator=cpu"],
        launcher=[*torchrun, "--master-port={port}"],
    )
    assert [record["heard"] for record in records] == [6, 5]


def test_two_processes_adapt_as_one_does(compare, tiny_checkpoint, tmp_path):
    # Ten rows in batches of nine leave one process with no recording in the last step.
    settings = [*ADAPT, "recipe.batch_size=9", f"acoustic_model={tiny_checkpoint}"]
    compare([*vowel_splits(tmp_path), *settings], ["trainer=ddp_cpu"])
    (together,) = (tmp_path / "runs").iterdir()
    adapters = learnt_adapters(together)
    assert all(each.any() for each in adapters.values())
    torch.testing.assert_close(adapters, learnt_adapters(tmp_path / "run"), atol=1e-4, rtol=0)


def test_slurms_environment(compare, tmp_path):
    job = {"NTASKS": "2", "NTASKS_PER_NODE": "1", "NNODES": "2", "LOCALID": "0", "JOB_ID": "7"}
    job["STEP_NUM_TASKS"] = "2"
    tasks = [job | {"JOB_NAME": "suc", "PROCID": rank, "NODEID": rank} for rank in "01"]
    compare(
        [*misheard_splits(tmp_path), *TWO_BY_TWO, "features.letters=true"],
        ["trainer=slurm", "trainer.accelerator=cpu"],
        environments=[{f"SLURM_{key}": value for key, value in task.items()} for task in tasks],
    )


def test_a_fault_in_one_share_stops_both_nodes(tmp_path):
    rows = [*misheard_rows()[:3], {"audio": "gone.wav", "label": "play"}]
    arguments = [f"data.train={write_jsonl(tmp_path / 'a.jsonl', rows)}", *TWO_NODES]
    for log, status in start(tmp_path, arguments, [{"NODE_RANK": rank} for rank in "01"]):
        assert status == 1
        assert "gone.wav: no such file" in log


@pytest.mark.parametrize(
    "environment", [{"SLURM_STEP_NUM_TASKS": "2"}, {"LOCAL_RANK": "0", "WORLD_SIZE": "2"}]
)
def test_processes_never_train_side_by_side_unawares(train, monkeypatch, environment):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit, match="2 processes are running"):
        train()


@pytest.mark.parametrize(
    ("job", "options", "message"),
    [
        ({"STEP_NUM_TASKS": "4"}, ["trainer=slurm"], "4 tasks with --ntasks"),
        ({"STEP_NUM_TASKS": "4", "NTASKS_PER_NODE": "4"}, TWO_NODES, "4 processes are running"),
        ({"NTASKS_PER_NODE": "1", "NNODES": "4"}, ["trainer=slurm"], "only one task is running"),
    ],
)
def test_a_wrong_count_of_slurm_tasks_is_explained(train, monkeypatch, job, options, message):
    for name, value in (
        job | {"NTASKS": "4", "PROCID": "0", "LOCALID": "0", "NODEID": "0"}
    ).items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    with pytest.raises(SystemExit, match=f"{message}.*srun"):
        train(*options)


def test_a_strategy_that_spawns_is_refused(train, emission_corpus):
    with pytest.raises(SystemExit, match="must be auto or ddp"):
        train(*emission_corpus, "trainer.devices=2", "trainer.strategy=ddp_spawn")
