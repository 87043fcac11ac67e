"""The `report.html` of a training run."""

import io
from collections import Counter
from collections.abc import Mapping
from heapq import nlargest
from operator import attrgetter
from pathlib import Path
from typing import Any

import soundfile

from suc_torch.data.audio import Waveform
from suc_torch.data.utterance import Utterance
from suc_torch.evaluation import figures
from suc_torch.evaluation.metrics import Evaluation
from suc_torch.evaluation.page import data_url, write_page
from suc_torch.evaluation.slot_errors import scores_by_slot
from suc_torch.evaluation.summary import STAGES, SYSTEMS
from suc_torch.evaluation.word_errors import percent
from suc_torch.model.model import Model

ERRORS_SHOWN = 20
HYPOTHESES_SHOWN = 10
SECONDS_PLAYED, PLAYER_RATE = 30, 16_000
BY_ERRORS = attrgetter("errors")


def write_report(
    path: Path, model: Model, metrics: Mapping[str, Any], split: str, shown: Evaluation, **more: Any
) -> None:
    """`shown` was measured on `split`; `more` has the template's other tables."""
    drawn = {}
    if shown.utterances:
        drawn = {
            "iterations": figures.learning_curves(metrics),
            "confusion": figures.confusion_matrix(shown, split.title()),
            "coverage": figures.precision_against_coverage(shown, split.title(), model.threshold),
        }
    write_page(
        path,
        "evaluation/report.html.jinja",
        drawn,
        metrics=metrics,
        split=split,
        systems=SYSTEMS,
        stages=STAGES,
        classes=_classes(shown),
        errors=_worst_errors(model, shown),
        slots=scores_by_slot(outcomes := shown.slot_outcomes),
        slot_errors=nlargest(ERRORS_SHOWN, filter(BY_ERRORS, outcomes), key=BY_ERRORS),
        **more,
    )


def _classes(shown: Evaluation) -> list[dict[str, Any]]:
    pairs = shown.confusions
    actual: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    mistaken_for: dict[str, str] = {}
    for (truth, guess), count in pairs.most_common():
        actual[truth] += count
        predicted[guess] += count
        if truth != guess:
            mistaken_for.setdefault(truth, f"{guess} ({count})")
    rows = [
        {
            "label": label,
            "utterances": actual[label],
            "errors": actual[label] - pairs[label, label],
            "recall": percent(pairs[label, label], actual[label]),
            "precision": percent(pairs[label, label], predicted[label]),
            "mistaken_for": mistaken_for.get(label, ""),
        }
        for label in sorted(actual | predicted)
    ]
    return sorted(rows, key=lambda row: row["errors"] or 0, reverse=True)


def _worst_errors(model: Model, shown: Evaluation) -> list[dict[str, Any]]:
    """Those that the model was surest of."""
    pairs = zip(shown.utterances, shown.predictions, strict=True)
    wrong = [pair for pair in pairs if pair[0].label != pair[1].label]
    wrong = sorted(wrong, key=lambda pair: -pair[1].confidence)[:ERRORS_SHOWN]
    return [
        {
            "row": row,
            "prediction": prediction,
            "nbest": (heard.nbest or [])[:HYPOTHESES_SHOWN],
            "recording": _recording(row),
        }
        for (row, prediction), heard in zip(
            wrong, model.recogniser([row for row, _ in wrong]), strict=True
        )
    ]


def _recording(row: Utterance) -> str | None:
    """As a URL that holds it, so that the report still plays when it is sent on."""
    if row.audio is None:
        return None
    samples, rate = row.waveform()
    speech = Waveform(samples[: SECONDS_PLAYED * rate], rate).resampled(PLAYER_RATE)
    soundfile.write(content := io.BytesIO(), speech.clip(-1, 1), PLAYER_RATE, format="MP3")
    return data_url("audio/mpeg", content.getvalue())
