"""Fitting the experts."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from suc_torch.classifiers.features import TextFeatures
from suc_torch.classifiers.svm import fit_svm
from suc_torch.lm.trie import Indices
from suc_torch.model.experts import AcousticExpert, ListExpert, ListFeatures
from suc_torch.training.examples import Examples, class_weights, only_text

# These did well, by cross-validation, on every corpus tried.
COST = 6.0
BALANCE = 0.75
TRANSCRIPT_SHARE = 0.3
# Recognisers' scores come on all scales. They are first scaled so that a typical list spans this
# many nats, and then held-out rows have their say.
TYPICAL_SPAN = 3.0
STATES_AT_ONCE = 2048
# Of its own rows, or of the recordings of a typical class.
MIN_RECORDED_SHARE = 0.5


def list_features(examples: Examples, sharpness: float | None = None) -> ListFeatures:
    if sharpness is None:
        spans = [span for each in examples.lists if each.is_tuned and (span := -min(each.totals))]
        sharpness = TYPICAL_SPAN / float(np.median(spans)) if spans else 1.0
    prompts = [each.prompt for each in examples.lists]
    return ListFeatures(
        speech=TextFeatures.weighted(examples.sentences),
        prompt=TextFeatures.weighted(prompts, words_only=True),
        sharpness=sharpness,
    )


def fit_list_expert(examples: Examples, features: ListFeatures, classes: int) -> ListExpert:
    """Learn from the lists and, where there are any, from the transcripts as well."""
    rows = [row for row, text in enumerate(examples.transcripts) if text is not None]
    spoken = [only_text(examples.transcripts[row] or "", examples.lists[row]) for row in rows]
    matrix = features(examples.lists + spoken)
    costs = COST * class_weights(examples.labels, BALANCE)
    transcript_costs = TRANSCRIPT_SHARE * costs[rows]
    costs[rows] -= transcript_costs
    labels = np.concatenate([examples.labels, examples.labels[rows]])
    costs = np.append(costs, transcript_costs)
    return ListExpert(features, fit_svm(matrix, labels, costs, len(features), classes))


def fit_acoustic_expert(examples: Examples, ridge: float, classes: int) -> AcousticExpert | None:
    """Ridge regression from the standardised states to ±1 for each class."""
    heard = {row: each.states for row, each in enumerate(examples.lists) if each.states is not None}
    if not heard:
        return None
    states, labels = list(heard.values()), examples.labels[list(heard)]
    # Sums about the first row, which is near enough to the mean to keep them exact.
    origin = np.asarray(states[0], np.float64)
    covariance, class_sums = np.zeros((len(origin),) * 2), np.zeros((classes, len(origin)))
    for start in range(0, len(states), STATES_AT_ONCE):
        offsets = np.stack(states[start : start + STATES_AT_ONCE]) - origin
        covariance += offsets.T @ offsets
        np.add.at(class_sums, labels[start : start + STATES_AT_ONCE], offsets)
    sizes, shift = np.bincount(labels, minlength=classes), class_sums.sum(axis=0) / len(states)
    covariance -= len(states) * np.outer(shift, shift)
    class_sums -= np.outer(sizes, shift)
    squared_scales = len(origin) * (covariance.diagonal() / len(states) + 1e-10)
    weights = cho_solve(cho_factor(covariance + np.diag(ridge * squared_scales)), 2 * class_sums.T)
    biases = 2 * sizes / len(labels) - 1 - (origin + shift) @ weights
    has_say = _is_well_recorded(sizes, np.bincount(examples.labels, minlength=classes))
    if np.count_nonzero(has_say) < 2:
        return None
    return AcousticExpert((np.vstack([weights, biases]) * has_say).astype(np.float32))


def _is_well_recorded(recordings: Indices, rows: Indices) -> NDArray[np.bool_]:
    """Of each class. One whose examples are mostly typed would seem rare, or never to occur."""
    typical = np.median(recordings[recordings > 0])
    return (recordings > 0) & (recordings >= MIN_RECORDED_SHARE * np.minimum(rows, typical))
