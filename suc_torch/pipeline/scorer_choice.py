"""Which scorers a run has, and the settings that held-out rows choose for them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from suc_torch.lm.embedder import SentenceEmbedder
from suc_torch.nbest.lists import NBestLists
from suc_torch.pipeline.held_out import Fit, HeldOut, log_loss
from suc_torch.pipeline.settings import TrainSettings
from suc_torch.pipeline.users_scorers import users_scorers
from suc_torch.scorers.catalogue import BUILT_IN
from suc_torch.scorers.embedding import EmbeddingClassifier
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.scorer import Scorer
from suc_torch.scorers.sound import LAYERS, SoundScorer, well_recorded
from suc_torch.scorers.svm import ListSVM

log = logging.getLogger(__name__)

ROWS_TO_TUNE_ON = 1000
SOUND_SETTINGS: dict[str, Sequence[Any]] = {"layers": list(LAYERS), "ridge": (1.0, 0.1, 10.0)}
# Recognisers' scores come on all scales. They are first scaled so that a typical list spans this
# many nats, and then held-out rows have their say.
TYPICAL_SPAN = 3.0
SHARPNESS_STEP, MAX_SHARPNESS_STEPS = 3.0, 2
MIN_GAIN = 1.0  # In nats, over all the held-out rows.
# Of thousands of classes, fitting this many is enough to compare sharpnesses.
CLASSES_COMPARED = 128


def class_scorers(
    settings: TrainSettings,
    held_out: HeldOut,
    sharpness: float,
    embedder: SentenceEmbedder | None,
    names: Sequence[str],
) -> dict[str, Fit]:
    """Those that tell classes apart. `names` are the classes', in words."""
    classifier = settings.classifier
    fits = {"classifier": _fit(BUILT_IN[classifier.name], **classifier.fit_arguments)}
    if settings.recipe.experts:
        fits["svm"] = _fit(ListSVM, sharpness=sharpness)
        if embedder:
            fits["embedding"] = _fit(
                EmbeddingClassifier, embedder=embedder, sharpness=sharpness, names=names
            )
        if well_recorded(held_out.examples.take(held_out.splits[0].fitted)).sum() > 1:
            fits["sound"] = choose_sound(held_out)
    return fits | users_scorers(settings.scorers)


def tune_sharpness(held_out: HeldOut) -> float:
    """Try blunter scores, or else sharper ones, for as long as the SVM's log-loss falls."""
    if (start := _typical_sharpness(held_out.examples.lists)) is None:
        return 1.0
    classes = min(held_out.examples.classes, CLASSES_COMPARED)
    splits = _splits_to_tune_on(
        replace(held_out, examples=replace(held_out.examples, classes=classes))
    )
    best, lowest = start, log_loss(_fit(ListSVM, sharpness=start), splits)
    for factor in (1 / SHARPNESS_STEP, SHARPNESS_STEP):
        for _ in range(MAX_SHARPNESS_STEPS):
            loss = log_loss(_fit(ListSVM, sharpness=best * factor), splits)
            if loss > lowest - MIN_GAIN:
                break
            best, lowest = best * factor, loss
        if best != start:
            break
    return best


def choose_sound(held_out: HeldOut) -> Fit:
    """The layers, and then the ridge. The first of each stays unless another is clearly better."""
    splits = _splits_to_tune_on(held_out)
    best: dict[str, Any] = {key: values[0] for key, values in SOUND_SETTINGS.items()}
    lowest = log_loss(_fit(SoundScorer, **best), splits)
    for key, (_, *others) in SOUND_SETTINGS.items():
        for value in others:
            loss = log_loss(_fit(SoundScorer, **best | {key: value}), splits)
            if loss < lowest - MIN_GAIN:
                best[key], lowest = value, loss
    log.info("The sound is read from the acoustic model's %s layers", best["layers"])
    return _fit(SoundScorer, **best)


def _typical_sharpness(lists: NBestLists) -> float | None:
    spans = [span for each in lists if each.is_tuned and (span := -min(each.totals))]
    return TYPICAL_SPAN / float(np.median(spans)) if spans else None


def _splits_to_tune_on(held_out: HeldOut) -> list[tuple[Examples, Examples]]:
    take = held_out.examples.take
    return [(take(rows), take(held)) for rows, held in held_out.first(ROWS_TO_TUNE_ON).splits]


def _fit(kind: type[Scorer], **settings: Any) -> Fit:
    return Fit(kind, partial(kind.fit, **settings))
