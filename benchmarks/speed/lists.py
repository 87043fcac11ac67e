"""From an N-best list to a label, beside scikit-learn on expected counts; and the start-up time."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.svm import LinearSVC

import suc_torch
from benchmarks import generated
from benchmarks.recipes import expected_counts
from benchmarks.runs import SUC, run_command, run_once
from benchmarks.speed.timing import (
    Job,
    concurrent_seconds,
    in_turns,
    median_seconds,
    serving,
    timed,
)
from benchmarks.tables import heading, row
from suc_torch.data.labelled import read_labelled
from suc_torch.data.manifest import manifest_row
from suc_torch.files import write_json_lines

TIMED_SINGLY = 500
RECIPES = ("paper", "default")
# How well a model is trained makes no difference to its speed.
BRIEFLY = ["recipe.outer_iterations=1", "recipe.inner_iterations=1"]


def table(data: Path, output: Path) -> None:
    folder = output / "lists"
    generated.write_corpus(folder, 200, 4000)
    language = generated.Language(200)
    new = map(language.with_list, list(language.rows(8000))[4000:])
    write_json_lines(folder / "new.jsonl", new)
    inputs = {
        "DSTC2 test": (data / "dstc2/train.jsonl.gz", data / "dstc2/test.jsonl.gz"),
        "Generated, 200 classes": (folder / "train.jsonl", folder / "new.jsonl"),
    }
    for name, (train, test) in inputs.items():
        heading(name, "Lists a second, in bulk", "Ratio", "Median µs, singly", "Ratio")
        _compare(train, test, output / train.parent.name)


def start_table(data: Path, output: Path) -> None:
    model_dir = _train(data / "dstc2/train.jsonl.gz", "default", output / "dstc2")
    write_json_lines(manifest := output / "one.jsonl", [{"nbest": ["cheap food", "cheap"]}])
    commands = {
        "`import torch`": [sys.executable, "-c", "import torch"],
        "`suc predict`, one list": [SUC, "predict", f"model_dir={model_dir}", f"input={manifest}"],
    }
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    heading("Start to exit", "Median s", "Ratio")
    seconds = in_turns([(run, [command]) for command in commands.values()])
    for name, each in zip(commands, seconds, strict=True):
        row(name, each, each / seconds[0])


def _compare(train: Path, test: Path, output: Path) -> None:
    splits = read_labelled({"train": train, "test": test})
    rows, features = splits["test"], expected_counts(splits["train"])
    svm = LinearSVC(C=0.1).fit(features(splits["train"]), [each.label for each in splits["train"]])
    requests = [{"nbest": manifest_row(each)["nbest"], "context": each.context} for each in rows]
    some = requests[:TIMED_SINGLY]
    # For each, the work in bulk and then singly.
    jobs: list[Job] = [(lambda these: svm.predict(features(these)), [rows])]
    jobs.append((lambda each: svm.predict(features([each])), rows[:TIMED_SINGLY]))
    for recipe in RECIPES:
        model = suc_torch.load(_train(train, recipe, output))
        jobs += [(model.predict_all, [rows]), (partial(_predict, model), some)]
    peer_total, peer_latency, *ours = in_turns(jobs)

    def report(name: str, total: float, latency: float | None) -> None:
        singly = (f"{1e6 * latency:,.0f}", peer_latency / latency) if latency else ("", "")
        row(name, f"{len(rows) / total:,.0f}", peer_total / total, *singly)

    report("scikit-learn", peer_total, peer_latency)
    for recipe, total, latency in zip(RECIPES, ours[::2], ours[1::2], strict=True):
        report(f"Python, `recipe={recipe}`", total, latency)
    model_dir = _train(train, "default", output)
    seconds = timed(lambda: run_command("predict", f"model_dir={model_dir}", f"input={test}"))[1]
    report("`suc predict`, with its start", seconds, None)
    with serving(model_dir) as post:
        total = concurrent_seconds(lambda each: post(json=each), requests)
        report("`suc serve`", total, median_seconds(lambda each: post(json=each), some))


def _predict(model: Any, request: dict[str, Any]) -> None:
    model.predict(**request)


def _train(train: Path, recipe: str, output: Path) -> Path:
    options = [f"recipe={recipe}", *BRIEFLY]
    return run_once("train", [f"data.train={train}"], options, output)["folder"]
