"""Error rates, in percent. CER is the classification error rate."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from suc_torch.data.slots import slot_rows
from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.slot_errors import SlotOutcome, slot_outcomes, slot_scores
from suc_torch.evaluation.word_errors import percent, word_error_rates
from suc_torch.model.model import Model
from suc_torch.model.prediction import Prediction
from suc_torch.sharing import shared
from suc_torch.slots.values import SlotValues

SYNTHETIC_SPEECH = "synthetic speech"
CALIBRATION_BINS = 10


class Scores(TypedDict):
    """Each rate is None where there is nothing to measure it on.

    Attributes:
        cer: Counts the top class, rejected or not. A label unseen in training is an error.
        wer: Of the decoder's 1-best.
        oracle_wer: Of each list's closest hypothesis.
        ece: The expected calibration error.
        coverage: The share of predictions that are not rejected.
        precision: The share of those that are right.
        slot_f1: Only for a model with slots, as is the next.
        exact_match: The share of rows whose class and slots are all right.
    """

    utterances: int
    cer: float | None
    wer: float | None
    oracle_wer: float | None
    ece: float | None
    coverage: float | None
    precision: float | None
    slot_f1: NotRequired[float | None]
    exact_match: NotRequired[float | None]


class Evaluation(NamedTuple):
    utterances: Sequence[Utterance]
    predictions: list[Prediction]
    wer: float | None
    oracle_wer: float | None
    slot_values: SlotValues | None = None

    @property
    def slot_outcomes(self) -> list[SlotOutcome]:
        values = self.slot_values
        return slot_outcomes(self.utterances, self.predictions, values) if values else []

    @property
    def wrong(self) -> list[bool]:
        pairs = zip(self.utterances, self.predictions, strict=True)
        return [truth.label != guess.label for truth, guess in pairs]

    @property
    def confusions(self) -> Counter[tuple[str, str]]:
        """How often each true class got each predicted one."""
        pairs = zip(self.utterances, self.predictions, strict=True)
        return Counter((truth.label or "", guess.label) for truth, guess in pairs)

    @property
    def scores(self) -> Scores:
        wrong = np.array(self.wrong, bool)
        accepted = np.array([not each.rejected for each in self.predictions], bool)
        scores = Scores(
            utterances=len(wrong),
            cer=percent(wrong.sum(), len(wrong)),
            wer=self.wer,
            oracle_wer=self.oracle_wer,
            ece=calibration_error([each.confidence for each in self.predictions], self.wrong),
            coverage=percent(accepted.sum(), len(wrong)),
            precision=percent((accepted & ~wrong).sum(), accepted.sum()),
        )
        if self.slot_values:
            scores["slot_f1"], scores["exact_match"] = slot_scores(self.slot_outcomes)
        return scores

    def rejecting_below(self, threshold: float) -> Evaluation:
        predictions = [
            each
            if each.rejected or each.confidence >= threshold
            else replace(each, rejected=True, reason="low_confidence")
            for each in self.predictions
        ]
        return self._replace(predictions=predictions)

    def rows(self) -> list[dict[str, Any]]:
        """Each prediction beside its reference."""
        errors = {id(each.row): each.errors for each in self.slot_outcomes}
        rows = []
        for utterance, prediction in zip(self.utterances, self.predictions, strict=True):
            row = {"id": utterance.id, **prediction.as_dict(), "reference": utterance.label}
            if utterance.slots is not None and self.slot_values:
                row["reference_slots"] = slot_rows(utterance.slots)
                row["slot_errors"] = errors[id(utterance)]
            rows.append(row | {"digest": _digest(utterance)} | speech_note([utterance]))
        return rows


def _digest(row: Utterance) -> str:
    """Tells test sets apart. With a transcript, two recognisers' lists of one call get the same."""
    return hashlib.sha256(repr(row.text or row.digest or row.nbest).encode()).hexdigest()[:12]


def evaluate(
    model: Model, utterances: Sequence[Utterance], recognised: Sequence[Utterance] | None = None
) -> Evaluation:
    """Classify exactly as prediction does. `recognised` saves decoding them, if that is done."""
    if recognised is None:
        recognised = shared(model.recogniser, utterances)
    rates = word_error_rates(utterances, [each.nbest or [] for each in recognised], model.normalise)
    predictions = shared(model.predict_all, recognised)
    return Evaluation(utterances, predictions, *rates, model.slots.values if model.slots else None)


def calibration_error(confidences: Sequence[float], wrong: Sequence[bool]) -> float | None:
    """The mean gap between confidence and accuracy, over bins of confidence of equal width."""
    values = np.array(confidences)
    bins = (values * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return percent(np.abs(np.bincount(bins, values - 1 + np.array(wrong))).sum(), len(values))


def speech_note(utterances: Sequence[Utterance]) -> dict[str, str]:
    """What to add to a result that rests on synthetic speech."""
    return {"note": SYNTHETIC_SPEECH} if any(each.synthetic for each in utterances) else {}
