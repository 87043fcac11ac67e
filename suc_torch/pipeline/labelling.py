"""Which unlabelled rows are most worth labelling next."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from suc_torch.asr.cache import transcribe_all
from suc_torch.data.corpus import sample
from suc_torch.data.manifest import manifest_row
from suc_torch.data.utterance import Utterance
from suc_torch.model.model import Model
from suc_torch.model.prediction import Prediction
from suc_torch.sharing import shared

# Each recording has to be listened to, so only so many are considered.
MAX_CONSIDERED, ROWS_LISTED = 5000, 200
# Each earlier row that lies between the same two classes counts as this much more margin.
REPEAT_COST = 0.05


def worth_labelling(model: Model, rows: list[Utterance], cache_dir: Path) -> list[dict[str, Any]]:
    """As a manifest: first those whose two likeliest classes are closest, and no sentence twice."""

    def predict(some: Sequence[Utterance]) -> list[Prediction]:
        return model.predict_all(transcribe_all(some, model.recogniser.acoustic_model, cache_dir))

    rows = sample(rows, MAX_CONSIDERED)
    pairs = sorted(zip(rows, shared(predict, rows), strict=True), key=lambda pair: _margin(pair[1]))
    contests, ranked = Counter[frozenset[str]](), dict[object, tuple[float, dict[str, Any]]]()
    for row, guess in pairs:
        wording = model.normalise(guess.text) or row.id, row.context
        if guess.reason != "no_speech" and wording not in ranked:
            contest = frozenset([guess.label, *(each.label for each in guess.alternatives[:1])])
            ranked[wording] = _margin(guess) + REPEAT_COST * contests[contest], _row(row, guess)
            contests[contest] += 1
    return [row for _, row in sorted(ranked.values(), key=lambda pair: pair[0])[:ROWS_LISTED]]


def _margin(prediction: Prediction) -> float:
    return prediction.confidence - sum(each.confidence for each in prediction.alternatives[:1])


def _row(row: Utterance, guess: Prediction) -> dict[str, Any]:
    found = {"heard": guess.text, "predicted": guess.label, "confidence": guess.confidence}
    return manifest_row(row) | {"label": None, **found, "place": row.origin or row.id}
