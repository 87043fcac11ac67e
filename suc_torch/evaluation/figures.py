"""Figures."""

from collections import Counter

import numpy as np
from matplotlib.figure import Figure

from suc_torch.evaluation.metrics import Evaluation, speech_note

MAX_CLASSES_SHOWN = 30
MAX_LABEL_LENGTH = 32


def confusion_matrix(evaluation: Evaluation, title: str) -> Figure:
    """Counts of each true and predicted class; of many classes, those in the most errors."""
    pairs = Counter(
        (utterance.label or "", prediction.label)
        for utterance, prediction in zip(evaluation.utterances, evaluation.predictions, strict=True)
    )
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
