"""Rebuild the accuracy tables of docs/results.md.

    python -m benchmarks.accuracy DATA [--corpora dstc2 fsdd] [--tables main ablation]

DATA holds a folder for each corpus, with train, dev and test manifests. Every system is trained
through `suc train` into a folder under --output, where a finished run is not repeated.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import few_examples, pauses, recipes, telephone
from benchmarks.runs import CACHE, run_command, run_once
from benchmarks.tables import heading, row
from suc_torch.asr.acoustic import STRONGER_MODEL, AcousticModel
from suc_torch.asr.cache import transcribe_all
from suc_torch.data.corpus import Corpus, split_off_dev
from suc_torch.data.labelled import read_labelled
from suc_torch.evaluation.summary import number

ENCODER = ["classifier=encoder"]
WHISPER = [f"acoustic_model={recipes.WHISPER}"]
PARAKEET = [f"acoustic_model={STRONGER_MODEL}"]
ACOUSTIC = {
    "wav2vec2": [],
    "wav2vec2, adapted": ["recipe=adapt"],
    "Parakeet": PARAKEET,
    "Parakeet, adapted": [*PARAKEET, "recipe=adapt"],
}
RECORDED = ("fsdd", "arabic-commands", "telephone")
SNRS = [20, 5]


class Dataset(NamedTuple):
    suffix: str
    simple_recipe: Callable[[Corpus], float]
    synthetic: bool = False


DATASETS = {
    "atis-emissions": Dataset(".jsonl", recipes.logistic_on_one_best, synthetic=True),
    "atis-nbest": Dataset(".jsonl.gz", recipes.svm_on_one_best),
    "dstc2": Dataset(".jsonl.gz", recipes.svm_on_expected_counts),
    "fsdd": Dataset(".csv", recipes.logistic_on_states),
    "arabic-commands": Dataset(".csv", recipes.logistic_on_states),
    "clinc150": Dataset(".csv", recipes.embedding_and_svm),
    "telephone": Dataset(".jsonl", recipes.svm_on_one_best, synthetic=True),
}
ATIS, DSTC2, FSDD = ABLATED = ("atis-nbest", "dstc2", "fsdd")
# Each change, and the corpora on which it can make a difference.
ABLATIONS = {
    "Default": ([], ABLATED),
    "No embedding": (["embedding=null"], ABLATED),
    "The network alone": (["recipe.experts=false"], ABLATED),
    "1-best only": (["recipe.hypotheses=1"], ABLATED),
    "No context": (["data.columns.context=null"], [DSTC2]),
    "Sentence features": (["features=default"], [DSTC2]),
}


class Bench:
    def __init__(self, data: Path, output: Path, seeds: int) -> None:
        self.data, self.output, self.seeds = data, output, seeds

    def manifests(self, corpus: str) -> dict[str, Path]:
        folder = self.data / corpus
        if corpus == "telephone":
            telephone.build(self.data / "clinc150", folder := self.output / "telephone-calls")
        paths = {split: folder / f"{split}{DATASETS[corpus].suffix}" for split in Corpus._fields}
        return {split: path for split, path in paths.items() if split != "dev" or path.exists()}

    def run(self, corpus: str, options: Sequence[str] = (), seed: int = 0) -> dict[str, Any]:
        data = [f"data.{split}={path}" for split, path in self.manifests(corpus).items()]
        data.append(f"data.synthetic={DATASETS[corpus].synthetic}")
        return run_once("train", data, [*options, f"seed={seed}"], self.output / corpus)

    def simple(self, corpus: str) -> float:
        splits = read_labelled(self.manifests(corpus))
        if "dev" not in splits:
            splits["train"], splits["dev"] = split_off_dev(splits["train"], seed=0)
        rows, recipe = Corpus(**splits), DATASETS[corpus].simple_recipe
        if corpus == "telephone":
            model = AcousticModel(recipes.WAV2VEC2)
            rows = rows.map(lambda some: transcribe_all(some, model, CACHE))
        return recipe(rows)


def main_table(bench: Bench, corpora: Sequence[str]) -> None:
    heading("Test CER %", "Simple recipe", "The start", "Default", "Each seed", "ECE")
    for corpus in corpora:
        runs = [bench.run(corpus, seed=seed) for seed in range(bench.seeds)]
        start = statistics.mean(run["stages"][0]["test_cer"] for run in runs)
        cers, eces = ([run["test"][rate] for run in runs] for rate in ("cer", "ece"))
        each = ", ".join(f"{cer:.2f}" for cer in cers)
        row(
            _name(corpus),
            bench.simple(corpus),
            start,
            statistics.mean(cers),
            each,
            statistics.mean(eces),
        )


def pretrained_table(bench: Bench, corpora: Sequence[str]) -> None:
    heading("Test, seed 0", "Setting", "CER %", "ECE")
    for corpus in (each for each in corpora if each not in ("fsdd", "arabic-commands")):
        options = WHISPER if corpus == "telephone" else ENCODER
        test = bench.run(corpus, options)["test"]
        row(_name(corpus), f"`{options[0]}`", test["cer"], test["ece"])


def paper_table(bench: Bench, corpora: Sequence[str]) -> None:
    heading("`recipe=paper`, test", "Steps: LM, classifier", "Cascade CER %", "CER %")
    for corpus in (each for each in corpora if each not in ("clinc150", *RECORDED)):
        run = bench.run(corpus, ["recipe=paper"])
        steps = ", ".join(f"{run['step_sizes'][part]:g}" for part in ("lm", "classifier"))
        row(_name(corpus), steps, run["baselines"]["cascade"]["cer"], run["test"]["cer"])


def ablation_table(bench: Bench, corpora: Sequence[str]) -> None:
    corpora = [each for each in corpora if each in ABLATED]
    heading("Dev / test CER %, seed 0", *map(_name, corpora))
    for name, (options, affected) in ABLATIONS.items():
        runs = (bench.run(each, options) if each in affected else None for each in corpora)
        row(
            name,
            *(f"{run['dev']['cer']:.2f} / {run['test']['cer']:.2f}" if run else "" for run in runs),
        )


def pauses_table(bench: Bench, _: Sequence[str]) -> None:
    tight, folder = bench.manifests(FSDD), bench.output / "fsdd-pauses"
    pauses.build(tight, folder)
    corpora = {"Tight": tight, "With pauses": {split: folder / f"{split}.jsonl" for split in tight}}
    heading("fsdd, trained on", *(f"{name}: test CER %, rejected %" for name in corpora))
    for name, paths in corpora.items():
        data = [f"data.{split}={path}" for split, path in paths.items()]
        model = run_once("train", data, [], folder / name)["folder"]
        outputs = (
            run_command("evaluate", f"model_dir={model}", f"data.test={each['test']}")
            for each in corpora.values()
        )
        tests = (json.loads(output)["test"] for output in outputs)
        row(name, *(f"{test['cer']:.2f}, {100 - test['coverage']:.2f}" for test in tests))


def acoustic_table(bench: Bench, corpora: Sequence[str]) -> None:
    heading("Test CER % / WER %, seed 0", *ACOUSTIC)
    for corpus in (each for each in corpora if each in RECORDED):
        tests = (bench.run(corpus, options)["test"] for options in ACOUSTIC.values())
        row(_name(corpus), *(f"{number(each['cer'])} / {number(each['wer'])}" for each in tests))


def audio_peers_table(bench: Bench, _: Sequence[str]) -> None:
    corpus = Corpus(**read_labelled(bench.manifests(FSDD)))
    heading("fsdd", "Test CER %")
    row("A fine-tuned audio classifier", recipes.fine_tuned_audio_classifier(corpus))
    row("Whisper and a sentence embedding", recipes.whisper_and_embedding(corpus))


def noise_table(bench: Bench, _: Sequence[str]) -> None:
    heading("fsdd, test CER %", *(f"{snr} dB" for snr in SNRS))
    for name in ("wav2vec2", "wav2vec2, adapted"):
        model, test = bench.run(FSDD, ACOUSTIC[name])["folder"], bench.manifests(FSDD)["test"]
        output = run_command("evaluate", f"model_dir={model}", f"data.test={test}", f"snr={SNRS}")
        row(name, *(each["cer"] for each in json.loads(output)["in_noise"]))


def few_examples_table(bench: Bench, _: Sequence[str]) -> None:
    few_examples.accuracy_table(bench.data / "clinc150")


def scope_table(bench: Bench, _: Sequence[str]) -> None:
    few_examples.scope_table(bench.data / "clinc150", bench.run("clinc150")["folder"])


def _name(corpus: str) -> str:
    return corpus + " (synthetic speech)" * DATASETS[corpus].synthetic


TABLES = {
    "main": main_table,
    "pretrained": pretrained_table,
    "paper": paper_table,
    "ablation": ablation_table,
    "acoustic": acoustic_table,
    "audio-peers": audio_peers_table,
    "noise": noise_table,
    "pauses": pauses_table,
    "few": few_examples_table,
    "scope": scope_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--corpora", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for table in arguments.tables:
        TABLES[table](Bench(arguments.data, arguments.output, arguments.seeds), arguments.corpora)


if __name__ == "__main__":
    main()
