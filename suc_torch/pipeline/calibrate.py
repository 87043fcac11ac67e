"""Stage 4. Confidence and rejection, from rows that the model scores as if they were new."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.bags import Indices
from suc_torch.data.sentences import numbered
from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.metrics import Evaluation
from suc_torch.evaluation.word_errors import word_error_rates
from suc_torch.model.calibration import Calibration
from suc_torch.model.decision import ClassScores
from suc_torch.model.model import Model
from suc_torch.model.prediction import Prediction
from suc_torch.model.scope import Scope, scope_threshold
from suc_torch.model.weighing import weigh
from suc_torch.nbest.batch import Corrections
from suc_torch.nbest.lists import NBestLists
from suc_torch.pipeline.start import Start
from suc_torch.scorers.examples import Examples
from suc_torch.sharing import shared

# With this many trusted rows in dev, the folds are not needed.
ENOUGH_ROWS = 1000
SCALE_PRIOR = (1.0, 0.5)


class _Part(NamedTuple):
    """The rows that one split holds out, and a `Scope` of the rows that it keeps."""

    utterances: list[Utterance]
    labels: Indices
    trusted: NDArray[np.bool_]
    lists: NBestLists
    scored: ClassScores
    without_sound: ClassScores
    scope: Scope | None

    def decided_by(self, model: Model, threshold: float = 0.0) -> list[Prediction]:
        scope = self.scope and replace(self.scope, threshold=threshold)
        return replace(model, scope=scope).decide(self.lists, self.scored)


def calibrate(model: Model, start: Start) -> tuple[Model, Evaluation]:
    """Returns the model with its calibration and its scope, and how it does on dev."""
    dev = start.rows(start.held_out.is_dev).utterances
    recognised = shared(model.recogniser, dev)
    parts = list(_parts(model, start, model.prepare_lists(recognised)))
    model = replace(model, calibration=Calibration(_scales(parts)))

    threshold = scope_threshold(np.concatenate([_familiarities(model, part) for part in parts]))
    predictions = [part.decided_by(model, threshold) for part in parts]
    judged = [
        (row, prediction)
        for part, some in zip(parts, predictions, strict=True)
        for row, prediction, is_trusted in zip(part.utterances, some, part.trusted, strict=True)
        if is_trusted
    ]
    scope = _scope(model, start.learnt_from)
    model = replace(
        model,
        calibration=_with_held_out_rows(model.calibration, judged),
        scope=scope and replace(scope, threshold=threshold),
    )
    rates = word_error_rates(dev, [each.nbest or [] for each in recognised], model.normalise)
    filled = model.with_slots(predictions[0], parts[0].lists, parts[0].scored)
    return model, Evaluation(dev, filled, *rates, model.slots.values if model.slots else None)


def _parts(model: Model, start: Start, dev_lists: NBestLists) -> Iterator[_Part]:
    """Joint training has seen the folds, so the start scores those."""
    held_out = start.held_out
    for split in held_out.splits:
        places = np.isin(held_out.rows, split.held_out)
        utterances, examples, corrections, _ = start.rows(places)
        is_dev, trusted = split is held_out.splits[0], start.trusted[places]
        if is_dev or trusted.any():
            lists = dev_lists if is_dev else examples.lists
            scored = _scored(model, lists, corrections)
            if not is_dev:
                scored = list(
                    map(_at_scale_of, _scored(start.model, lists, corrections), scored, strict=True)
                )
            scope = _scope(model, held_out.examples.take(split.fitted))
            yield _Part(utterances, examples.labels, trusted, lists, scored[0], scored[1], scope)
        if is_dev and trusted.sum() >= ENOUGH_ROWS:
            return


def _scored(model: Model, lists: NBestLists, corrections: Corrections) -> list[ClassScores]:
    """As they are, and as if they had come without recordings."""
    scored = model.class_scores(lists, corrections)
    if not scored.has_sound.any():
        return [scored, scored]
    return [scored, model.class_scores([each._replace(states=None) for each in lists], corrections)]


def _at_scale_of(untrained: ClassScores, trained: ClassScores) -> ClassScores:
    """MCE training widens all the margins, which changes no decision but every confidence."""
    if untrained.scores.shape[1] == 1:
        return untrained
    before, after = (
        np.median(np.diff(np.sort(each.scores)[:, -2:])) for each in (untrained, trained)
    )
    return (
        untrained._replace(scores=untrained.scores * (after / before))
        if before and after
        else untrained
    )


def _scales(parts: Sequence[_Part]) -> NDArray[np.float64]:
    labels = np.concatenate([part.labels for part in parts])
    trusted = np.concatenate([part.trusted for part in parts])
    has_sound = np.concatenate([part.scored.has_sound for part in parts]) == 1
    cases = (
        (np.concatenate([part.without_sound.scores for part in parts]), trusted),
        (np.concatenate([part.scored.scores for part in parts]), trusted & has_sound),
    )
    return np.concatenate(
        [weigh([scores[rows]], labels[rows], [SCALE_PRIOR]).weights for scores, rows in cases]
    )


def _scope(model: Model, examples: Examples) -> Scope | None:
    if model.embedding is None:
        return None
    parts, labels, _ = examples.with_transcripts(balance=0)
    vectors = np.concatenate([model.embedding.vectors(part) for part in parts])
    return Scope.of(vectors, labels, examples.classes)


def _familiarities(model: Model, part: _Part) -> NDArray[np.float64]:
    """Of the trusted rows that should be routed."""
    if not (model.embedding and part.scope and part.lists):
        return np.zeros(0)
    probabilities = model.calibration.probabilities(part.scored.scores, part.scored.has_sound)
    found = part.scope.familiarity(
        model.embedding.vectors(part.lists), probabilities.argmax(axis=1), probabilities.max(axis=1)
    )
    in_scope = set(model.labels) - {model.out_of_scope_label}
    pairs = zip(part.utterances, part.decided_by(model, -np.inf), strict=True)
    is_good = np.array([row.label in in_scope and not each.rejected for row, each in pairs])
    return found[is_good & part.trusted]


def _with_held_out_rows(
    calibration: Calibration, judged: Sequence[tuple[Utterance, Prediction]]
) -> Calibration:
    confidences = np.array([0.0 if each.rejected else each.confidence for _, each in judged])
    correct = np.array([row.label == each.label for row, each in judged], bool)
    # A row that names no speaker has one of its own.
    speakers = numbered(row.speaker or f"\0{place}" for place, (row, _) in enumerate(judged))[1]
    order = np.argsort(-confidences, kind="stable")
    return Calibration(calibration.scales, confidences[order], correct[order], speakers[order])
