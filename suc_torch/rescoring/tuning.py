"""From lists with references to a tuned model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from suc_torch.data.corpus import speaker_folds
from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.word_errors import RescoringJudge
from suc_torch.lm.whole_sentence.features import SentenceFeatures
from suc_torch.model.rescorer import NGRAM, Measured, Rescorer
from suc_torch.rescoring.objectives import OBJECTIVES
from suc_torch.rescoring.search import search
from suc_torch.rescoring.selection import CrossValidation, Trial
from suc_torch.rescoring.settings import RescoreSettings
from suc_torch.rescoring.transcripts import TranscriptLM
from suc_torch.rescoring.tuning_lists import Floats, TuningLists

FOLDS = 5
SIGNIFICANCE = 0.025  # For each of two tests.


class Tuned(NamedTuple):
    """A model, and how it came about.

    Attributes:
        trials: See `CrossValidation.select`.
        solutions: (starts, the model's names) Standardised weights, the model's first. There are
            none if the baseline was kept.
        errors: (starts, lists) What each makes on the tuning lists; or the baseline's one row.
    """

    model: Rescorer
    trials: list[Trial]
    solutions: Floats
    errors: Floats


def tune(
    model: Rescorer,
    dev: Sequence[Utterance],
    measured: Measured,
    judge: RescoringJudge,
    transcripts: TranscriptLM | None,
    settings: RescoreSettings,
) -> Tuned:
    """Choose among the features of an untuned `model`, and weigh them.

    Args:
        measured: The model's measurements of `dev`.
        transcripts: Where the model's LM came from, unless that was a file.
    """
    folds, (_, values, ragged) = speaker_folds(dev, FOLDS, settings.seed), measured
    if transcripts:  # An LM that has seen a list's transcript would look far better than it is.
        values = values.copy()
        values[:, model.names.index(NGRAM)] = transcripts.held_out_scores(measured, folds)
    lists, spreads = TuningLists.standardised(values, judge.errors, ragged)
    objective = OBJECTIVES[settings.objective]
    validation = CrossValidation(lists, _useful_columns(model, lists), folds, objective)
    trials = (
        validation.select() if settings.select else [validation.trial([*validation.columns], 0)]
    )

    families, penalty, _ = trials[-1]
    if settings.select and not _beats_baseline(trials, judge, len(validation.columns)):
        baseline = Rescorer(model.normalise, SentenceFeatures({}), None)
        return Tuned(baseline, trials, np.zeros((0, len(baseline.names))), judge.baseline[None])

    features = validation.features_of(families)
    found = search(
        lists.with_features(features), objective, penalty, settings.starts, settings.seed
    )
    if not settings.select:  # Otherwise the first start is the one that was cross-validated.
        found.sort(key=lambda solution: solution.value)
    solutions = np.zeros((len(found), len(model.names)))
    solutions[:, features] = [solution.weights for solution in found]
    tuned = Rescorer(
        model.normalise,
        model.features.only(families),
        model.lm if NGRAM in families else None,
        model.tuned_scores,
    )
    kept = [model.names.index(name) for name in tuned.names]
    tuned.weights.data = torch.from_numpy(solutions[0] / spreads)[kept]
    tuning_errors = np.stack([lists.top1_errors(weights) for weights in solutions])
    return Tuned(tuned, trials, solutions[:, kept], tuning_errors)


def _useful_columns(model: Rescorer, lists: TuningLists) -> dict[str, list[int]]:
    """Each family's features that tell some hypotheses apart. The first always stays."""
    useful = {0, *np.flatnonzero(lists.values.any(axis=1)).tolist()}
    columns = {family: sorted(useful.intersection(each)) for family, each in model.columns.items()}
    return {family: members for family, members in columns.items() if members}


def _beats_baseline(trials: Sequence[Trial], judge: RescoringJudge, families: int) -> bool:
    """The last trial was picked from many, and may look good by chance, so its bar is higher."""

    def passes(errors: Floats, level: float) -> bool:
        return bool(errors.sum() < judge.baseline.sum()) and judge.scores(errors)["p_value"] < level

    return passes(trials[0].errors, SIGNIFICANCE) or passes(
        trials[-1].errors, SIGNIFICANCE / families
    )
