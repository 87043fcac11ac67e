"""Rebuild the tables of docs/slots.md.

    python -m benchmarks.slots DATA [--tables atis orders cost values]

DATA holds atis-nbest, coffee-orders, fsdd and clinc150. Every system is scored by one rule, which
knows no synonyms: a value is right if its words are, with numbers read as digits.
"""

import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pycrfsuite

from benchmarks import generated, recipes
from benchmarks.runs import CACHE, load_run, measured, run_once, run_tables
from benchmarks.speed.timing import timed
from benchmarks.tables import heading, row
from suc_torch.asr.acoustic import DEFAULT_MODEL, STRONGER_MODEL
from suc_torch.asr.cache import transcribe_all
from suc_torch.data.corpus import Corpus
from suc_torch.data.labelled import read_labelled
from suc_torch.data.synthesis import with_speech
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.slot_errors import slot_outcomes, slot_scores
from suc_torch.files import write_json
from suc_torch.model.prediction import Prediction
from suc_torch.slots.annotation import locate
from suc_torch.slots.filler import FilledSlot
from suc_torch.slots.values import SlotValues

NO_SYNONYMS = SlotValues({}, Normaliser())
ABLATIONS = {
    "1-best only": ["recipe.hypotheses=1"],
    "The list": ["recipe.outer_iterations=0"],
    "The list, with joint training (default)": [],
}
ACOUSTIC = {"Parakeet": STRONGER_MODEL, "wav2vec2": DEFAULT_MODEL}
NON_ORDERS, TIMED = 120, 40
WINDOW = range(-3, 4)


def atis_table(data: Path, output: Path) -> None:
    paths = {split: data / f"atis-nbest/{split}.jsonl.gz" for split in Corpus._fields}
    corpus, given = Corpus(**read_labelled(paths)), [f"data.{k}={v}" for k, v in paths.items()]
    heading("atis-nbest, test", "Slot F1 %", "Exact match %", "CER %")
    texts = {
        "transcripts": [each.text or "" for each in corpus.test],
        "1-best": [each.first_guess for each in corpus.test],
    }
    for name, said in texts.items():
        row(f"CRFsuite and an SVM, on the {name}", *_scores(corpus.test, _cascade(corpus, said)))
    for name, options in ABLATIONS.items():
        model = load_run(run_once("train", given, options, output / "atis"))
        row(name, *_scores(corpus.test, model.predict_all(corpus.test)))
    without = run_once("train", given, ["data.columns.slots=null"], output / "atis")
    row("Without slots", "", "", without["test"]["cer"])


def orders_table(data: Path, output: Path) -> None:
    folder = data / "coffee-orders"
    sets = read_labelled({"orders": folder / "dev.jsonl"})
    others = {"digits": data / "fsdd/test.csv", "sentences": data / "clinc150/test.csv"}
    sets |= {k: with_speech(v, CACHE) for k, v in read_labelled(others, limit=NON_ORDERS).items()}
    heading(
        "Trained on typed examples",
        *("Orders right %", "Right and accepted %", "Slot F1 %"),
        *("Digits rejected %", "Sentences rejected % (synthetic speech)"),
    )
    systems = [("dialogflow", []), ("amazonlex", []), ("dialogflow", ["recipe.hypotheses=1"])]
    for name, checkpoint in ACOUSTIC.items():
        for export, options in systems:
            given, acoustic = [f"data.train={folder / export}.zip"], f"acoustic_model={checkpoint}"
            model = load_run(run_once("train", given, [acoustic, *options], output / export))
            orders, *rest = (
                model.predict_all(transcribe_all(rows, model.recogniser.acoustic_model, CACHE))
                for rows in sets.values()
            )
            f1, exact, _ = _scores(sets["orders"], orders)
            accepted = [replace(p, label="") if p.rejected else p for p in orders]
            rejected = (100 * statistics.mean(p.rejected for p in each) for each in rest)
            title = f"{name}, {export}" + ", 1-best only" * bool(options)
            row(title, exact, _scores(sets["orders"], accepted)[1], f1, *rejected)


def cost_table(data: Path, output: Path) -> None:
    export = f"data.train={data}/coffee-orders/dialogflow.zip"
    orders = read_labelled({"orders": data / "coffee-orders/dev.jsonl"}, limit=TIMED)["orders"]
    heading("Recording to answer", "Median ms", "Of which slots, ms")
    for name, checkpoint in ACOUSTIC.items():
        model = load_run(
            run_once("train", [export], [f"acoustic_model={checkpoint}"], output / "dialogflow")
        )
        bare, totals, extras = replace(model, slots=None), [], []
        model.prepare_to_listen()
        for order in orders:
            heard, listening = timed(lambda: model.recogniser([order]))  # noqa: B023
            totals.append(listening + timed(lambda: model.predict_all(heard))[1])  # noqa: B023
            with_slots, without = (timed(lambda: m.predict_all(heard))[1] for m in (model, bare))  # noqa: B023
            extras.append(with_slots - without)
        row(name, *(1000 * statistics.median(each) for each in (totals, extras)))


def values_table(data: Path, output: Path) -> None:
    export = f"data.train={data}/coffee-orders/dialogflow.zip"
    heading("Export to model, with more drinks", "Seconds", "Peak GB")
    words = generated.Language(1).words
    for count in (0, 5000, 50_000):
        drinks = [f"{words[-1 - n % 9973]} {words[-1 - n % 7919]}" for n in range(count)]
        write_json(values := output / "values.json", {"coffeeDrink": drinks})
        options = [f"data.values={values}", f"output_dir={output}/values", "overwrite=true"]
        peak, seconds = timed(partial(subprocess.check_output, measured("train", export, *options)))
        row(f"{count:,}", seconds, float(peak))


def _scores(rows: Sequence[Utterance], predictions: Sequence[Prediction]) -> list[float]:
    """Slot F1, exact match and CER."""
    wrong = [row.label != guess.label for row, guess in zip(rows, predictions, strict=True)]
    rates = slot_scores(slot_outcomes(rows, predictions, NO_SYNONYMS))
    return [*(rate or 0.0 for rate in rates), 100 * statistics.mean(wrong)]


def _cascade(corpus: Corpus, texts: Sequence[str]) -> list[Prediction]:
    """Both parts learn from the transcripts of training and dev."""
    rows, normalise = corpus.train + corpus.dev, NO_SYNONYMS.normalise
    trainer, tagger = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    for each in rows:
        tagged = locate(each.text or "", each.slots or (), NO_SYNONYMS)
        tags = ["O"] * len(tagged.words)
        for name, start, stop in tagged.spans:
            tags[start:stop] = [f"B-{name}", *[f"I-{name}"] * (stop - start - 1)]
        trainer.append(_features(tagged.words), tags)
    trainer.set_params({"c1": 0.05, "c2": 0.01, "max_iterations": 100})
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(f"{folder}/crf")
        tagger.open(f"{folder}/crf")
    texts = list(map(normalise, texts))
    classifier = recipes.text_svm().fit(
        [normalise(e.text or "") for e in rows], [e.label for e in rows]
    )
    return [
        Prediction(label, 1.0, False, None, text, (), _slots(text.split(), tagger))
        for text, label in zip(texts, classifier.predict(texts), strict=True)
    ]


def _features(words: Sequence[str]) -> list[list[str]]:
    def at(position: int) -> str:
        return words[position] if 0 <= position < len(words) else "-"

    return [
        [f"{step} {at(n + step)}" for step in WINDOW]
        + [f"{step} {at(n + step)} {at(n + step + 1)}" for step in (-2, -1, 0, 1)]
        + [f"prefix {word[:3]}", f"suffix {word[-3:]}", *(f"earlier {w}" for w in set(words[:n]))]
        for n, word in enumerate(words)
    ]


def _slots(words: Sequence[str], tagger: Any) -> list[FilledSlot]:
    found: list[tuple[str, list[str]]] = []
    for word, tag in zip(words, tagger.tag(_features(words)), strict=True):
        if tag.startswith("I-") and found and found[-1][0] == tag[2:]:
            found[-1][1].append(word)
        elif tag != "O":
            found.append((tag[2:], [word]))
    return [FilledSlot(name=name, value=" ".join(each), text="") for name, each in found]


TABLES = {"atis": atis_table, "orders": orders_table, "cost": cost_table, "values": values_table}

if __name__ == "__main__":
    run_tables(__doc__, TABLES, "slots")
