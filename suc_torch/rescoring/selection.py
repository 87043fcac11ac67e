"""Choosing features and the penalty by cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suc_torch.lm.trie import Indices
from suc_torch.model.rescorer import RECOGNISER
from suc_torch.progress import track
from suc_torch.rescoring.objectives import Objective
from suc_torch.rescoring.search import search
from suc_torch.rescoring.tuning_lists import Floats, TuningLists

# The first is used while the features are chosen. Of equals, the strongest stays.
PENALTIES = (1.0, 0.1, 10.0, 100.0)
# Up to this many weights add little risk of overfitting.
SMALL_FAMILY = 4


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
        """Start from all the small families, since some help only together.

        Each of those is then dropped if that costs no errors, and each large one is added if it
        gains more than one standard error.

        Returns:
            Each trial that was accepted. The last has the best penalty.
        """
        small = [name for name, columns in self.columns.items() if len(columns) <= SMALL_FAMILY]
        large = [name for name in self.columns if name not in small]
        accepted = [self.trial(small, PENALTIES[0])]
        for name in track([*(each for each in small if each != RECOGNISER), *large], "Selecting"):
            families, penalty, errors = accepted[-1]
            tried = self.trial([n for n in self.columns if (n in families) != (n == name)], penalty)
            gains = errors - tried.errors
            if gains.sum() >= 0 if name in small else gains.sum() > np.sqrt(gains @ gains):
                accepted.append(tried)
        trials = [self.trial(accepted[-1].families, penalty) for penalty in PENALTIES[1:]]
        best = min([accepted[-1], *trials], key=lambda trial: (trial.errors.sum(), -trial.penalty))
        return accepted if best is accepted[-1] else [*accepted, best]
