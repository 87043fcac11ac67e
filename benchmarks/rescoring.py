"""Rebuild the tables of docs/rescoring.md.

    python -m benchmarks.rescoring DATA [--tables features objectives powell prefixes]

DATA holds `dev.jsonl.gz` and `test.jsonl.gz`, with N-best lists and transcripts.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch.nn.utils.rnn import pad_sequence

from benchmarks.runs import run_once
from benchmarks.tables import heading, row
from suc_torch.data.text import Normaliser
from suc_torch.data.transcribed import read_transcribed
from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.word_errors import RescoringJudge
from suc_torch.lm.whole_sentence.causal import CausalLM
from suc_torch.lm.whole_sentence.features import PLAIN, SentenceFeatures
from suc_torch.model.rescorer import Rescorer
from suc_torch.precision import mixed_precision
from suc_torch.pretrained import Checkpoint
from suc_torch.rescoring.objectives import OBJECTIVES, RankObjective, top1_errors
from suc_torch.rescoring.search import powell, search
from suc_torch.rescoring.tuning_lists import Floats, TuningLists

GPT = "distilbert/distilgpt2"
PAPER = ["features=paper", "lm.order=null"]
SYSTEMS = {
    "The paper's features and method": [*PAPER, "objective=top1_errors", "select=false"],
    "The paper's features, selected": PAPER,
    "Default": [],
    "With distilgpt2 and coherence": [
        f"features.causal_lm={GPT}",
        "features.coherence=sentence-transformers/all-MiniLM-L6-v2",
    ],
}
STRONG_FEATURES = [f"features.{name}=true" for name in ("word_frequency", "rare_words", "letters")]
POWELL_FEATURES = 50
LISTS_TIMED = 60


def features_table(data: Path, output: Path) -> None:
    heading("WER %", "Tuning", "Cross-validated", "Test", "p on test")
    for name, options in SYSTEMS.items():
        run = _rescore(data, options, output)
        row(name, *_rates(run), f"{run['test']['p_value']:.2g}")


def objectives_table(data: Path, output: Path) -> None:
    lists = _tuning_lists(_dev(data))[0]
    heading("Objective", "Search", "Tuning", "Cross-validated", "Test", "Tuning, worst start")
    for name, objective in OBJECTIVES.items():
        options = ["features=none", *STRONG_FEATURES, "select=false", f"objective={name}"]
        run = _rescore(data, options, output)
        method = "Powell" if isinstance(objective(lists), RankObjective) else "L-BFGS"
        row(f"`{name}`", method, *_rates(run), max(run["starts"]))


def powell_table(data: Path, _: Path) -> None:
    torch.set_num_threads(1)
    lists, judge = _tuning_lists(_dev(data))
    ragged = lists.ragged
    # The peer gets the fastest form of the objective: one product, and a padded argmax.
    padded = ragged.firsts[:, None] + np.arange(int(ragged.sizes.max())) % ragged.sizes[:, None]
    values, errors = lists.values.take(padded.ravel(), axis=1), lists.errors[padded]

    def vectorised(weights: Floats) -> float:
        return errors[
            np.arange(len(errors)), (weights @ values).reshape(errors.shape).argmax(1)
        ].sum()

    start = np.eye(len(values))[0]
    searches: dict[str, Callable[[], Floats]] = {
        "SciPy's Powell": lambda: minimize(vectorised, start, method="Powell").x,
        "Ours, without the warm-up": lambda: powell(lists, top1_errors(lists), 0, start).weights,
        "Ours": lambda: search(lists, top1_errors, 0)[0].weights,
        "Ours, from 8 starts": lambda: (
            min(search(lists, top1_errors, 0, 8), key=lambda s: s.value).weights
        ),
    }
    search(lists.with_features([0]), top1_errors, 0)  # Compiles.
    heading(f"{len(values)} features, {len(ragged)} lists", "CPU seconds", "Errors", "WER %")
    for name, find in searches.items():
        weights, seconds = _timed(find)
        found = lists.top1_errors(weights)
        row(name, seconds, f"{found.sum():,.0f}", judge.scores(found)["wer"])


def prefixes_table(data: Path, _: Path) -> None:
    torch.set_num_threads(1)
    lm, normalise = CausalLM(Checkpoint("lm", GPT)), Normaliser()
    lists = [[normalise(h.text) for h in each.nbest or []] for each in _dev(data, LISTS_TIMED)]
    plain = lm.checkpoint.load("AutoModelForCausalLM")
    lm(lists[0])

    @torch.inference_mode()
    def padded(network: Any) -> Floats:
        scores = []
        for texts in lists:
            tokens = pad_sequence(list(map(torch.tensor, lm.tokenise(texts))), True, -1)
            with mixed_precision(network.device, wanted=network is not plain):
                logits = network(tokens[:, :-1].clamp(min=0), use_cache=False).logits
            chosen = logits.float().log_softmax(-1).gather(2, tokens[:, 1:, None].clamp(min=0))
            scores.append((chosen[..., 0] * (tokens[:, 1:] >= 0)).sum(dim=1))
        return torch.cat(scores).double().numpy()

    exact, seconds = _timed(lambda: padded(plain))
    heading(f"{len(lists)} lists", "CPU ms a list", "Mean error, nats")
    row("A padded batch, float32", 1000 * seconds / len(lists), "")
    scorers: dict[str, Callable[[], Any]] = {
        "A padded batch, at our precision": lambda: padded(lm.network),
        "Each prefix once": lambda: lm([text for texts in lists for text in texts])[:, 0],
    }
    for name, score in scorers.items():
        scores, seconds = _timed(score)
        row(name, 1000 * seconds / len(lists), np.abs(scores - exact).mean())


def _dev(data: Path, limit: int | None = None) -> list[Utterance]:
    return read_transcribed({"dev": data / "dev.jsonl.gz"}, limit=limit)["dev"]


def _tuning_lists(dev: Sequence[Utterance]) -> tuple[TuningLists, RescoringJudge]:
    """With the features that vary in the most lists, the recogniser's score first."""
    model = Rescorer(Normaliser(), SentenceFeatures(dict.fromkeys(PLAIN, True)), None)
    (_, values, ragged), judge = model.measure(dev), RescoringJudge(dev, model.normalise)
    varying = (ragged.sum(np.abs(ragged.centred(values))) > 0).sum(axis=0)
    chosen = values[:, np.sort(np.argsort(-varying, kind="stable")[:POWELL_FEATURES])]
    return TuningLists.standardised(chosen, judge.errors, ragged)[0], judge


def _rescore(data: Path, options: Sequence[str], output: Path) -> dict[str, Any]:
    splits = [f"data.{split}={data / split}.jsonl.gz" for split in ("dev", "test")]
    return run_once("rescore", splits, options, output)


def _rates(run: dict[str, Any]) -> list[float]:
    return [run[split]["wer"] for split in ("dev", "cross_validation", "test")]


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


TABLES = {
    "features": features_table,
    "objectives": objectives_table,
    "powell": powell_table,
    "prefixes": prefixes_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/rescoring"))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    for table in arguments.tables:
        TABLES[table](arguments.data, arguments.output)


if __name__ == "__main__":
    main()
