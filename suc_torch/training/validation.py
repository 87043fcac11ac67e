"""Tuning the experts on held-out rows: dev, and folds of the training set while those are few."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import fisher_exact

from suc_torch.lm.trie import Indices
from suc_torch.model.experts import AcousticExpert, ListExpert, ListFeatures, Scores
from suc_torch.model.fusion import UNSEEN, Opinions, best_temperature
from suc_torch.training.examples import Examples
from suc_torch.training.experts import fit_acoustic_expert, fit_list_expert, list_features

log = logging.getLogger(__name__)

ENOUGH_ROWS = 1000
RIDGES = (1.0, 0.1, 10.0)
SHARPNESS_STEP = 3.0
MAX_SHARPNESS_STEPS = 2
# Of thousands of classes, fitting this many is enough to compare sharpnesses.
CLASSES_COMPARED = 128
MIN_GAIN = 1.0  # In nats, over all the held-out rows.
SIGNIFICANCE = 0.05


class TunedExperts(NamedTuple):
    """`folds` has the opinions on the held-out training rows in `fold_rows`."""

    list_expert: ListExpert | None
    acoustic_expert: AcousticExpert | None
    ridge: float
    folds: Opinions
    fold_rows: Examples

    @classmethod
    def none(cls, classes: int) -> Self:
        return cls(None, None, 0.0, Opinions.zeros(0, classes), Examples.none())


class _Split(NamedTuple):
    train: Examples
    features: ListFeatures
    held_out: Examples


class _Trial(NamedTuple):
    """An expert of the whole training set, and the scores of all held-out rows at its setting."""

    setting: float
    expert: ListExpert | AcousticExpert | None
    scores: Scores


@dataclass
class _Validation:
    """The first split holds out dev."""

    splits: list[_Split]
    classes: int

    @property
    def labels(self) -> Indices:
        return np.concatenate([split.held_out.labels for split in self.splits])

    def add_fold(self, rows: Indices) -> None:
        train = self.splits[0].train
        others = train.take(np.delete(np.arange(len(train.labels)), rows))
        # The whole training set has every class, so the errors on a missing one would mislead.
        known = rows[np.isin(train.labels[rows], others.labels)]
        known = known[:: 1 + len(known) // (2 * ENOUGH_ROWS)]  # More would only cost memory.
        self.splits.append(_Split(others, list_features(others), train.take(known)))

    def try_sharpness(self, sharpness: float) -> _Trial:
        return self._trial(
            sharpness, lambda s: fit_list_expert(s.train, s.features.at(sharpness), self.classes)
        )

    def try_ridge(self, ridge: float) -> _Trial:
        return self._trial(ridge, lambda s: fit_acoustic_expert(s.train, ridge, self.classes))

    def log_loss(self, trial: _Trial) -> float:
        labels = np.where(self.labels < self.classes, self.labels, UNSEEN)
        return best_temperature(trial.scores[:, : self.classes], labels)[1]

    def dev_is_harder(self, scores: Scores) -> bool:
        """As when training is typed text, and dev is real calls."""
        wrong, seen = scores.argmax(axis=1) != self.labels, self.labels != UNSEEN
        in_dev = np.arange(len(wrong)) < len(self.splits[0].held_out.labels)
        table = [np.bincount(wrong[seen & part], minlength=2) for part in (~in_dev, in_dev)]
        return bool(fisher_exact(table, alternative="greater").pvalue < SIGNIFICANCE)

    def best_sharpness(self, start: _Trial) -> _Trial:
        """Try blunter scores, or else sharper ones, for as long as the log-loss falls."""
        if not any(len(each.texts) > 1 for split in self.splits for each in split.held_out.lists):
            return start
        some = _Validation(self.splits, min(self.classes, CLASSES_COMPARED))
        best, lowest = start, some.log_loss(start)
        for factor in (1 / SHARPNESS_STEP, SHARPNESS_STEP):
            for _ in range(MAX_SHARPNESS_STEPS):
                tried = some.try_sharpness(best.setting * factor)
                if (loss := some.log_loss(tried)) > lowest - MIN_GAIN:
                    break
                best, lowest = tried, loss
            if best is not start:
                break
        return best if best.scores.shape[1] == self.classes else self.try_sharpness(best.setting)

    def _trial(
        self, setting: float, fit: Callable[[_Split], ListExpert | AcousticExpert | None]
    ) -> _Trial:
        experts, scores = list(map(fit, self.splits)), []
        for expert, split in zip(experts, self.splits, strict=True):
            lists = split.held_out.lists
            silent = np.zeros((len(lists), self.classes), np.float32)
            scores.append(expert(lists) if expert and lists else silent)
        return _Trial(setting, experts[0], np.concatenate(scores))


def tune_experts(
    train: Examples, dev: Examples, features: ListFeatures, folds: Sequence[Indices], classes: int
) -> TunedExperts:
    """Choose the list expert's sharpness and the acoustic expert's ridge."""
    validation, dev_rows = _Validation([_Split(train, features, dev)], classes), len(dev.labels)
    for rows in folds:
        if len(folds) > 1 and len(validation.labels) < ENOUGH_ROWS:
            validation.add_fold(rows)
    words, sound = validation.try_sharpness(features.sharpness), validation.try_ridge(RIDGES[0])
    if validation.dev_is_harder(words.scores + sound.scores):
        log.info("Dev is harder than held-out training rows, so it alone calibrates the model")
        del validation.splits[1:]
        words, sound = (trial._replace(scores=trial.scores[:dev_rows]) for trial in (words, sound))
    words = validation.best_sharpness(words)
    if sound.expert:
        sound = min([sound, *map(validation.try_ridge, RIDGES[1:])], key=validation.log_loss)

    held_out = (split.held_out for split in validation.splits[1:])
    fold_rows = reduce(Examples.joined, held_out, Examples.none())
    opinions = _opinions(words.scores[dev_rows:], sound.scores[dev_rows:], fold_rows.labels)
    assert not isinstance(words.expert, AcousticExpert)
    assert not isinstance(sound.expert, ListExpert)
    return TunedExperts(words.expert, sound.expert, sound.setting, opinions, fold_rows)


def _opinions(words: Scores, sound: Scores, labels: Indices) -> Opinions:
    """The discriminant is too slow to train for each fold, so the list expert stands in for it."""
    opinions = Opinions.zeros(*words.shape)
    stand_in = best_temperature(words, labels)[0] * words
    opinions.scores[:] = np.stack([stand_in, words, sound], axis=-1)
    opinions.has_audio[:] = sound.any(axis=1)
    return opinions
