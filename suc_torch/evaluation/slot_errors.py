"""Counting slot errors. A slot is right with its name and its value."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from suc_torch.data.utterance import Slot, Utterance
from suc_torch.evaluation.word_errors import percent
from suc_torch.model.prediction import Prediction
from suc_torch.slots.values import SlotValues

Pairs = Counter[tuple[str, str]]


class SlotOutcome(NamedTuple):
    """The (name, value) pairs of one row that were found, that were missed, and that are false."""

    row: Utterance
    prediction: Prediction
    right: Pairs
    missed: Pairs
    false: Pairs

    @property
    def errors(self) -> int:
        return self.missed.total() + self.false.total()


def slot_outcomes(
    rows: Sequence[Utterance], predictions: Sequence[Prediction], values: SlotValues
) -> list[SlotOutcome]:
    """Of the rows that say which slots they have."""
    outcomes = []
    for row, prediction in zip(rows, predictions, strict=True):
        if row.slots is not None:
            truth = values.identities(row.slots)
            found = values.identities([Slot(**each) for each in prediction.slots])
            outcomes.append(
                SlotOutcome(row, prediction, truth & found, truth - found, found - truth)
            )
    return outcomes


def slot_scores(outcomes: Sequence[SlotOutcome]) -> tuple[float | None, float | None]:
    """F1, and the share of rows whose class and slots are all right."""
    right, errors = sum(e.right.total() for e in outcomes), sum(e.errors for e in outcomes)
    exact = sum(not each.errors and each.row.label == each.prediction.label for each in outcomes)
    return _f1(right, errors), percent(exact, len(outcomes))


def scores_by_slot(outcomes: Sequence[SlotOutcome]) -> list[dict[str, Any]]:
    """Those with the most errors come first."""
    right, missed, false = (
        Counter(name for each in outcomes for name, _ in getattr(each, kind).elements())
        for kind in ("right", "missed", "false")
    )
    errors = missed + false
    return [
        {
            "name": name,
            "occurrences": right[name] + missed[name],
            "missed": missed[name],
            "false": false[name],
            "f1": _f1(right[name], errors[name]),
        }
        for name in sorted(right | errors, key=lambda name: (-errors[name], name))
    ]


def _f1(right: int, errors: int) -> float | None:
    return percent(2 * right, 2 * right + errors)
