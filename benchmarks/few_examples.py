"""Few examples of each class, and requests that fit no class, both drawn from CLINC150."""

import random
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import suc_torch
from benchmarks.recipes import embedding_and_svm
from benchmarks.tables import heading, row
from suc_torch.data.corpus import Corpus, split_off_dev
from suc_torch.data.labelled import read_labelled
from suc_torch.data.manifest import manifest_row
from suc_torch.data.utterance import Utterance

DRAWS = 3
SMALL_CLASSES, SMALL_EXAMPLES = 8, 33


def accuracy_table(clinc: Path) -> None:
    train, test = _read(clinc, "train"), _read(clinc, "test")
    heading("Examples of each class", "Embedding and SVM, test CER %", "Default")
    for count in (5, 10):
        drawn = _draw(train, count, random.Random(0))
        predictions = _train(drawn).predict_all(test)
        wrong = [each.label != truth.label for each, truth in zip(predictions, test, strict=True)]
        peer = embedding_and_svm(Corpus(*split_off_dev(drawn, seed=0), test))
        row(str(count), peer, 100 * statistics.mean(wrong))


def scope_table(clinc: Path, whole_model: Path) -> None:
    train, test, strays = (_read(clinc, name) for name in ("train", "test", "out-of-scope-test"))
    heading("Out of scope", "Caught %", "Good requests lost %")
    small = []
    for draw in map(random.Random, range(DRAWS)):
        labels = draw.sample(sorted({each.label or "" for each in train}), SMALL_CLASSES)
        model = _train(
            _draw([each for each in train if each.label in labels], SMALL_EXAMPLES, draw)
        )
        good = [each for each in test if each.label in labels]
        small.append((_rejected(model, strays), _rejected(model, good)))
    means = map(statistics.mean, zip(*small, strict=True))
    row(f"{SMALL_CLASSES} classes of {SMALL_EXAMPLES} examples, mean of {DRAWS} draws", *means)
    whole = suc_torch.load(whole_model)
    assert isinstance(whole, suc_torch.Model)
    row("All 150 classes", _rejected(whole, strays), _rejected(whole, test))


def _read(clinc: Path, name: str) -> list[Utterance]:
    return read_labelled({name: clinc / f"{name}.csv"})[name]


def _draw(rows: Sequence[Utterance], count: int, draw: random.Random) -> list[Utterance]:
    by_label = defaultdict(list)
    for each in rows:
        by_label[each.label].append(each)
    return [each for members in by_label.values() for each in draw.sample(members, count)]


def _train(rows: Sequence[Utterance]) -> suc_torch.Model:
    return suc_torch.train(map(manifest_row, rows))


def _rejected(model: suc_torch.Model, rows: Sequence[Utterance]) -> float:
    return 100 * statistics.mean(each.rejected for each in model.predict_all(rows))
