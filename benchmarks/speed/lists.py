"""From an N-best list to a label, beside two peers; and the start-up time."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import suc_torch
from benchmarks import generated
from benchmarks.recipes import expected_counts, sentence_transformer
from benchmarks.runs import SUC, run_once
from benchmarks.speed.timing import (
    Job,
    concurrent_seconds,
    in_turns,
    median_seconds,
    serving,
)
from benchmarks.tables import heading, row
from suc_torch.data.labelled import read_labelled
from suc_torch.data.manifest import manifest_row
from suc_torch.data.utterance import Utterance
from suc_torch.files import write_json_lines

TIMED_IN_BULK, TIMED_SINGLY, TRAINED_PEER_ROWS = 1000, 200, 2000
# Each is set against the peer that does like work.
SETTINGS = {
    "embedding=auto": "sentence-transformers",
    "embedding=null": "scikit-learn",
    "recipe=paper": "scikit-learn",
}
# How well a model is trained makes no difference to its speed.
BRIEFLY = [
    "recipe.outer_iterations=1",
    "recipe.inner_iterations=1",
    "recipe.folds=1",
    "recipe.lm_step=0.001",
    "recipe.classifier_step=0.003",
]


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
    write_json_lines(manifest := output / "one.jsonl", [{"nbest": ["cheap food", "cheap"]}])
    commands = {
        "`import torch`": [sys.executable, "-c", "import torch"],
    }
    for setting in ("embedding=auto", "embedding=null"):
        model_dir = _train(data / "dstc2/train.jsonl.gz", setting, output / "dstc2")
        commands[f"`suc predict`, one list, `{setting}`"] = [
            SUC,
            "predict",
            f"model_dir={model_dir}",
            f"input={manifest}",
        ]
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    heading("Start to exit", "Median s", "Ratio")
    seconds = in_turns([(run, [command]) for command in commands.values()])
    for name, each in zip(commands, seconds, strict=True):
        row(name, each, each / seconds[0])


def _compare(train: Path, test: Path, output: Path) -> None:
    splits = read_labelled({"train": train, "test": test})
    learnt, rows = splits["train"], splits["test"][:TIMED_IN_BULK]
    features, encoder = expected_counts(learnt), sentence_transformer()
    svm = LinearSVC(C=0.1).fit(features(learnt), [each.label for each in learnt])

    def embed(these: Sequence[Utterance]) -> Any:
        return encoder.encode([each.first_guess for each in these])

    some = learnt[:TRAINED_PEER_ROWS]
    logistic = LogisticRegression(C=20).fit(embed(some), [each.label for each in some])
    peers: dict[str, Callable[[Sequence[Utterance]], Any]] = {
        "sentence-transformers": lambda these: logistic.predict(embed(these)),
        "scikit-learn": lambda these: svm.predict(features(these)),
    }
    requests = [{"nbest": manifest_row(each)["nbest"], "context": each.context} for each in rows]
    # For each, the work in bulk and then singly.
    jobs: list[Job] = []
    for peer in peers.values():
        jobs += [(peer, [rows]), (peer, [[each] for each in rows[:TIMED_SINGLY]])]
    for setting in SETTINGS:
        model = suc_torch.load(_train(train, setting, output))
        jobs += [
            (partial(_predict_all, model), [rows]),
            (partial(_predict, model), requests[:TIMED_SINGLY]),
        ]
    seconds = in_turns(jobs)
    times = dict(
        zip([*peers, *SETTINGS], zip(seconds[::2], seconds[1::2], strict=True), strict=True)
    )

    def report(name: str, total: float, latency: float, peer: str) -> None:
        peer_total, peer_latency = times[peer]
        row(
            name,
            f"{len(rows) / total:,.0f}",
            peer_total / total,
            f"{1e6 * latency:,.0f}",
            peer_latency / latency,
        )

    for name, (total, latency) in times.items():
        report(name, total, latency, SETTINGS.get(name, name))
    for setting in ("embedding=auto", "embedding=null"):
        with serving(_train(train, setting, output)) as post:
            latency = median_seconds(lambda each: post(json=each), requests[:TIMED_SINGLY])
            total = concurrent_seconds(lambda each: post(json=each), requests)
            report(f"`suc serve`, {setting}", total, latency, SETTINGS[setting])


def _predict(model: Any, request: dict[str, Any]) -> None:
    _forget_embeddings(model)
    model.predict(**request)


def _predict_all(model: Any, rows: Sequence[Utterance]) -> None:
    _forget_embeddings(model)
    model.predict_all(rows)


def _forget_embeddings(model: Any) -> None:
    """Or every round but the first would find its sentences remembered."""
    if model.embedding:
        model.embedding.embedder.recent.clear()


def _train(train: Path, setting: str, output: Path) -> Path:
    return run_once("train", [f"data.train={train}"], [setting, *BRIEFLY], output)["folder"]
