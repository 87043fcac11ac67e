"""Choosing features and the penalty by cross-validation."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suc_torch.lm.trie import Indices
from suc_torch.model.rescorer import RECOGNISER
from suc_torch.progress import track
from suc_torch.rescoring.lists import Floats, TuningLists
from suc_torch.rescoring.objectives import Objective
from suc_torch.rescoring.search import search

log = logging.getLogger(__name__)

# The first is used while the features are chosen. Of equals, the strongest stays.
PENALTIES = (1.0, 0.1, 10.0, 100.0)


class Trial(NamedTuple):
    """`errors` has those of each list, with weights that were tuned on the other folds."""

    families: tuple[str, ...]
    penalty: float
    errors: Floats


@dataclass
class CrossValidation:
    """`columns` has the features of each family, and `folds` the lists of each fold."""

    lists: TuningLists
    columns: Mapping[str, Sequence[int]]
    folds: Sequence[Indices]
    objective: Objective

    def features_of(self, families: Sequence[str]) -> list[int]:
        return [column for family in families for column in self.columns[family]]

    def trial(self, families: Sequence[str], penalty: float) -> Trial:
        lists = self.lists.with_features(self.features_of(families))
        errors = np.zeros(len(lists.ragged))
        for held in self.folds:
            others = lists.with_lists(np.delete(np.arange(len(errors)), held))
            weights = search(others, self.objective, penalty)[0].weights
            errors[held] = lists.with_lists(held).top1_errors(weights)
        return Trial(tuple(families), penalty, errors)

    def select(self) -> list[Trial]:
        """Keep adding the family that gains most, while that is more than one standard error.

        Returns:
            Each trial that was accepted. The last has the best penalty.
        """
        accepted = [self.trial([RECOGNISER], PENALTIES[0])]
        while left := [name for name in self.columns if name not in accepted[-1].families]:
            families, penalty, errors = accepted[-1]
            trials = [self.trial([*families, name], penalty) for name in track(left, "Selecting")]
            clear_gains = [trial for trial in trials if _is_clear_gain(errors - trial.errors)]
            if not clear_gains:
                break
            accepted.append(min(clear_gains, key=lambda trial: trial.errors.sum()))
            log.info("Cross-validation adds %s", accepted[-1].families[-1])
        trials = [self.trial(accepted[-1].families, penalty) for penalty in PENALTIES[1:]]
        best = min([accepted[-1], *trials], key=lambda trial: (trial.errors.sum(), -trial.penalty))
        return accepted if best is accepted[-1] else [*accepted, best]


def _is_clear_gain(gains: Floats) -> bool:
    return bool(gains.sum() > np.sqrt(gains @ gains))
