"""Rebuild the accuracy tables of docs/results.md.

    python -m benchmarks.accuracy DATA [--corpora dstc2 fsdd] [--tables main ablation]

DATA holds a folder for each corpus, with train, dev and test manifests. Every system is trained
through `suc train` into a folder under --output, where a finished run is not repeated.
"""

import argparse
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs
from sklearn.metrics import roc_auc_score

import suc_torch
from benchmarks import recipes, telephone
from benchmarks.runs import run_once
from benchmarks.tables import heading, row
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.cache import hear_all
from suc_torch.data.corpus import Corpus, split_off_dev
from suc_torch.data.labelled import read_labelled
from suc_torch.data.manifest import read_input
from suc_torch.data.utterance import Utterance

SEEDS = (0, 1, 2)
ENCODER = ["classifier=encoder"]
WHISPER = ["acoustic_model=openai/whisper-tiny"]


class Dataset(NamedTuple):
    suffix: str
    simple_recipe: Callable[[Corpus], float]
    synthetic: bool = False


DATASETS = {
    "atis-emissions": Dataset(".jsonl", recipes.logistic_on_one_best, synthetic=True),
    "dstc2": Dataset(".jsonl.gz", recipes.svm_on_expected_counts),
    "fsdd": Dataset(".csv", recipes.logistic_on_states),
    "clinc150": Dataset(".csv", recipes.svm_on_text),
    "telephone": Dataset(".jsonl", recipes.svm_on_greedy_text, synthetic=True),
}
ALONE = ["recipe.experts=false"]
ATIS, DSTC2, FSDD = ABLATED = ("atis-emissions", "dstc2", "fsdd")
# Each change, and the corpora on which it can make a difference.
ABLATIONS = {
    "Default": ([], ABLATED),
    "No joint training: the experts alone": (["recipe.outer_iterations=0"], ABLATED),
    "1-best only": (["recipe.hypotheses=1"], ABLATED),
    "No context": (["data.columns.context=null"], [DSTC2]),
    "Closed vocabulary": (["decoder.spelling_cost=null"], [ATIS]),
    "No folds": (["recipe.folds=1"], [ATIS, FSDD]),
    "No experts": (ALONE, ABLATED),
    "No experts, LM frozen": ([*ALONE, "recipe.lm_step=0"], ABLATED),
    "No experts, summed MCE": ([*ALONE, "loss=class_mce"], [DSTC2]),
    "No experts, best-hypothesis MCE": (
        [*ALONE, "loss=class_mce", "recipe.decision_rule=max"],
        [DSTC2],
    ),
}
SENTENCE_RECIPES = {
    "The paper's MCE": ["recipe=paper"],
    "Summed MCE, no experts": [*ALONE, "loss=class_mce"],
    "Default": [],
}


class Bench:
    def __init__(self, data: Path, output: Path) -> None:
        self.data, self.output = data, output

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
        if recipe is recipes.svm_on_greedy_text:
            model, cache = (
                AcousticModel(recipes.WAV2VEC2),
                platformdirs.user_cache_path("suc-torch"),
            )
            rows = rows.map(lambda some: hear_all(some, model, cache))
        return recipe(rows)

    def out_of_scope_auroc(self, run: dict[str, Any]) -> float:
        model = suc_torch.load(run["folder"])
        assert isinstance(model, suc_torch.Model)
        truths, confidences = [], []
        for name in ("test.csv", "out-of-scope-test.csv"):
            entries = read_input(self.data / "clinc150" / name)
            predictions = model.predict_all(
                [each for each in entries if isinstance(each, Utterance)]
            )
            confidences += [each.confidence for each in predictions]
            truths += [name == "test.csv"] * len(predictions)
        return roc_auc_score(truths, confidences)


def main_table(bench: Bench, corpora: Sequence[str]) -> None:
    heading("Test CER %", "Simple recipe", "Default, mean", "Each seed", "ECE, mean")
    for corpus in corpora:
        tests = [bench.run(corpus, seed=seed)["test"] for seed in SEEDS]
        cers, eces = ([test[rate] for test in tests] for rate in ("cer", "ece"))
        each = ", ".join(f"{cer:.2f}" for cer in cers)
        row(_name(corpus), bench.simple(corpus), statistics.mean(cers), each, statistics.mean(eces))
    if "clinc150" in corpora:
        aurocs = [bench.out_of_scope_auroc(bench.run("clinc150", seed=seed)) for seed in SEEDS]
        print(f"\nOut-of-scope AUROC on clinc150, mean: {statistics.mean(aurocs):.3f}")


def pretrained_table(bench: Bench, corpora: Sequence[str]) -> None:
    heading("Test, seed 0", "Setting", "CER %", "ECE")
    for corpus in (each for each in corpora if each != "fsdd"):
        options = WHISPER if corpus == "telephone" else ENCODER
        test = bench.run(corpus, options)["test"]
        row(_name(corpus), f"`{options[0]}`", test["cer"], test["ece"])
    if "clinc150" in corpora:
        auroc = bench.out_of_scope_auroc(bench.run("clinc150", ENCODER))
        print(f"\nOut-of-scope AUROC on clinc150 with the encoder: {auroc:.3f}")


def paper_table(bench: Bench, corpora: Sequence[str]) -> None:
    heading("`recipe=paper`, test", "WER % at first", "Cascade CER %", "LM frozen", "LM trained")
    for corpus in (each for each in corpora if each not in ("clinc150", "telephone")):
        frozen = bench.run(corpus, ["recipe=paper", "recipe.lm_step=0"])
        trained = bench.run(corpus, ["recipe=paper"])
        cascade = trained["baselines"]["cascade"]
        cers = (run["test"]["cer"] for run in (frozen, trained))
        row(_name(corpus), cascade["wer"], cascade["cer"], *cers)


def ablation_table(bench: Bench, corpora: Sequence[str]) -> None:
    corpora = [each for each in corpora if each in ABLATED]
    heading("Dev / test CER %, seed 0", *map(_name, corpora))
    for name, (options, affected) in ABLATIONS.items():
        runs = (bench.run(each, options) if each in affected else None for each in corpora)
        row(name, *(_dev_and_test(run) if run else "" for run in runs))


def sentences_table(bench: Bench, corpora: Sequence[str]) -> None:
    if DSTC2 not in corpora:
        return
    heading("dstc2, dev / test CER %, seed 0", "Without", "`features=default`")
    for name, options in SENTENCE_RECIPES.items():
        runs = (bench.run(DSTC2, [*options, *more]) for more in ([], ["features=default"]))
        row(name, *map(_dev_and_test, runs))


def _dev_and_test(run: dict[str, Any]) -> str:
    return f"{run['dev']['cer']:.2f} / {run['test']['cer']:.2f}"


def _name(corpus: str) -> str:
    return corpus + " (synthetic speech)" * DATASETS[corpus].synthetic


TABLES = {
    "main": main_table,
    "pretrained": pretrained_table,
    "paper": paper_table,
    "ablation": ablation_table,
    "sentences": sentences_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--corpora", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    for table in arguments.tables:
        TABLES[table](Bench(arguments.data, arguments.output), arguments.corpora)


if __name__ == "__main__":
    main()
