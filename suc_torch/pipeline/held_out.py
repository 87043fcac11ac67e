"""Scores on rows that a scorer has not been fitted to: dev, and folds of the training set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from suc_torch.data.bags import Indices
from suc_torch.model.weighing import log_softmax, weigh
from suc_torch.progress import track
from suc_torch.scorers.examples import UNSEEN, Examples
from suc_torch.scorers.fitting import Alone
from suc_torch.scorers.scorer import Scorer

# Each fold costs a fit of every scorer, and a score for each of its rows and classes. Past these,
# further folds are not scored, and their rows take no part in joint training.
MAX_ROWS, MAX_SCORES = 20_000, 2**25

Scores = dict[str, NDArray[np.float32]]


class Fit(NamedTuple):
    """A kind of scorer, and how to fit one."""

    kind: type[Scorer]
    to: Callable[[Examples], Scorer]


class Split(NamedTuple):
    """Rows to fit to, and rows to score."""

    fitted: Indices
    held_out: Indices


@dataclass(frozen=True)
class HeldOut:
    """The training rows and then the dev rows, and the ways to split them.

    Attributes:
        splits: The first holds out dev, and each of the others a fold.
    """

    examples: Examples
    splits: list[Split]

    @classmethod
    def of(cls, train: Examples, dev: Examples, folds: Sequence[Indices]) -> Self:
        everything = np.arange(len(train))
        splits = [Split(everything, len(train) + np.arange(len(dev)))]
        room = min(MAX_ROWS, MAX_SCORES // train.classes)
        for rows in folds if len(folds) > 1 else ():
            others = np.delete(everything, rows)
            # The whole training set has every class, so the errors on a missing one would mislead.
            known = rows[np.isin(train.labels[rows], train.labels[others])]
            if len(known) and (len(known) <= room or len(splits) == 1):
                splits.append(Split(others, known[:: 1 + (len(known) - 1) // room]))
                room -= len(splits[-1].held_out)
        return cls(train.joined(dev), splits)

    @property
    def rows(self) -> Indices:
        """All that are held out, dev first. Held-out scores come in this order."""
        return np.concatenate([split.held_out for split in self.splits])

    @property
    def labels(self) -> Indices:
        return self.examples.labels[self.rows]

    @property
    def is_dev(self) -> NDArray[np.bool_]:
        return np.arange(len(self.rows)) < len(self.splits[0].held_out)

    def first(self, rows: int) -> Self:
        """Only as many splits as it takes to hold out that many."""
        sizes = np.cumsum([len(split.held_out) for split in self.splits])
        return type(self)(self.examples, self.splits[: 1 + np.searchsorted(sizes, rows)])


class Fitted(NamedTuple):
    """The scorers that the model starts with; and by name, for each held-out row, (rows, classes):

    Attributes:
        scores: Those of a scorer that was not fitted to the row.
        corrections: Those, less what the model's own scorer gives.
    """

    scorers: dict[str, Scorer]
    scores: Scores
    corrections: Scores


def fit_scorers(fits: Mapping[str, Fit], held_out: HeldOut, with_dev: bool, seed: int) -> Fitted:
    """`with_dev` says whether those scorers that may learn from dev do so."""
    examples, (dev, *folds) = held_out.examples, held_out.splits
    quick = {name: fit for name, fit in fits.items() if not fit.kind.is_slow_to_fit}
    scorers = _fit_all(fits, examples.take(dev.fitted), seed)
    parts = [_score_all(scorers, examples.take(dev.held_out))]
    for fold in track(folds, "Cross-validating"):
        of_others = _fit_all(quick, examples.take(fold.fitted), seed)
        parts.append(_score_all(of_others, examples.take(fold.held_out)))
    if with_dev:
        linear = {name: fit for name, fit in fits.items() if fit.kind.learns_from_dev}
        scorers |= _fit_all(linear, examples.take(np.flatnonzero(examples.labels != UNSEEN)), seed)

    own = _score_all(scorers, examples.take(held_out.rows))
    scores = {name: np.concatenate([part[name] for part in parts]) for name in quick}
    for name in fits.keys() - quick.keys():
        scores[name] = own[name].copy()
        if quick and folds:  # On the folds, the others stand in for a scorer that is slow to fit.
            in_fold = ~held_out.is_dev
            sources = [scores[other][in_fold] for other in quick]
            priors = [fit.kind.weight_prior for fit in quick.values()]
            weights = weigh(sources, held_out.labels[in_fold], priors).weights
            scores[name][in_fold] = log_softmax(np.tensordot(weights, sources, 1))
    scores = {name: scores[name] for name in fits}
    corrections = {name: scores[name] - own[name] for name in fits if with_dev or folds}
    return Fitted(scorers, scores, corrections)


def log_loss(fit: Fit, splits: Sequence[tuple[Examples, Examples]]) -> float:
    """Of a scorer alone, at its best scale, given the rows to fit it to and those to score."""
    scores = np.concatenate([Alone(fit.to(rows), held).scores() for rows, held in splits])
    labels = np.concatenate([held.labels for _, held in splits])
    known = np.where(labels < scores.shape[1], labels, UNSEEN)
    return weigh([scores], known, [(3.0, 2.0)]).log_loss


def _fit_all(fits: Mapping[str, Fit], examples: Examples, seed: int) -> dict[str, Scorer]:
    scorers = {}
    for name, fit in fits.items():
        torch.manual_seed(seed)
        scorers[name] = fit.to(examples)
    return scorers


def _score_all(scorers: Mapping[str, Scorer], examples: Examples) -> Scores:
    return {name: Alone(scorer, examples).scores() for name, scorer in scorers.items()}
