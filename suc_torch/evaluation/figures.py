"""Figures."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from suc_torch.evaluation.metrics import Evaluation, speech_note

MAX_CLASSES_SHOWN = 30
MAX_LABEL_LENGTH = 32


def confusion_matrix(evaluation: Evaluation, title: str) -> Figure:
    """Counts of each true and predicted class; of many classes, those in the most errors."""
    pairs = evaluation.confusions
    errors: Counter[str] = Counter()
    for (truth, guess), count in pairs.items():
        errors.update(dict.fromkeys((truth, guess), count * (truth != guess)))
    labels = sorted(label for label, _ in errors.most_common(MAX_CLASSES_SHOWN))
    counts = np.array([[pairs[truth, guess] for guess in labels] for truth in labels])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)

    side = 4 + 0.28 * len(labels)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=7)
    names = [label[:MAX_LABEL_LENGTH] for label in labels]
    axes.set_xticks(range(len(names)), names, rotation=90, size=8, parse_math=False)
    axes.set_yticks(range(len(names)), names, size=8, parse_math=False)
    notes = list(speech_note(evaluation.utterances).values())
    if len(labels) < len(errors):
        notes.append(f"the {len(labels)} most confused of {len(errors)} classes")
    axes.set(xlabel="Predicted", ylabel="True", title=", ".join([title, *notes]))
    return figure


def learning_curves(metrics: Mapping[str, Any]) -> Figure:
    """The paper's Figures 3 and 4: CER and WER by outer and inner iteration."""
    rows, best = metrics["iterations"], metrics["best_iteration"]
    rates = ["cer"] + ["wer"] * (rows[0]["dev"]["wer"] is not None)
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, rate in zip(figure.subplots(1, len(rates), squeeze=False)[0], rates, strict=True):
        values = np.array([row["dev"][rate] for row in rows], float)
        (line,) = axes.plot(values, marker=".")
        axes.scatter(best, values[best], 120, facecolors="none", edgecolors=line.get_color())
        for row in rows:
            if row["inner"] == 1:
                axes.axvline(row["iteration"] - 0.5, color="grey", linestyle=":", linewidth=0.8)
        axes.set(
            xlabel="Inner iterations", ylabel=f"Dev {rate.upper()} %", title=metrics.get("note")
        )
        axes.locator_params("x", integer=True)
    return figure


def wer_against_cer(rows: Sequence[Mapping[str, Any]], note: str | None) -> Figure:
    """The path of training on dev. Fewer classification errors need not mean fewer word errors."""
    figure = Figure(figsize=(5, 4), layout="constrained")
    axes = figure.subplots()
    points = [(row["dev"]["wer"], row["dev"]["cer"]) for row in rows]
    axes.plot(*zip(*points, strict=True), marker=".")
    for row, point in zip(rows, points, strict=True):
        axes.annotate(str(row["iteration"]), point, (3, 3), textcoords="offset points", size=8)
    axes.set(xlabel="Dev WER %", ylabel="Dev CER %", title=note)
    return figure


def precision_against_coverage(evaluation: Evaluation, title: str, threshold: float) -> Figure:
    """What is rejected at any threshold, such as silence, is never covered."""
    pairs = zip(evaluation.predictions, evaluation.wrong, strict=True)
    kept = [(p.confidence, wrong) for p, wrong in pairs if p.reason in (None, "low_confidence")]
    confidences, wrong = np.array(sorted(kept, key=lambda pair: -pair[0])).reshape(-1, 2).T
    accepted = np.arange(1, len(kept) + 1)
    coverage = 100 * accepted / len(evaluation.predictions)
    precision = 100 * (1 - wrong.cumsum() / accepted)
    figure = Figure(figsize=(5, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(coverage, precision)
    if count := int((confidences >= threshold).sum()):
        label = f"Threshold {threshold:.2f}" if threshold else "No threshold"
        axes.plot(coverage[count - 1], precision[count - 1], "o", label=label, clip_on=False)
        axes.legend(loc="lower left")
    title = ", ".join([title, *speech_note(evaluation.utterances).values()])
    axes.set(xlabel="Coverage %", ylabel="Precision %", xlim=(0, 100), title=title)
    axes.grid(alpha=0.3)
    return figure


@contextmanager
def missing_glyphs_allowed() -> Iterator[None]:
    """Labels may be in a script that Matplotlib's font lacks; the tables still show them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield
