"""Fitting the experts."""

import numpy as np
from scipy.sparse import vstack

from suc_torch.classifiers.features import TextFeatures
from suc_torch.classifiers.svm import fit_svm
from suc_torch.model.experts import AcousticExpert, ListExpert, ListFeatures
from suc_torch.training.examples import Examples, class_weights, only_text

# These did well, by cross-validation, on every corpus tried.
COST = 6.0
BALANCE = 0.75
TRANSCRIPT_SHARE = 0.3
# Recognisers' scores come on all scales. They are first scaled so that a typical list spans this
# many nats, and then held-out rows have their say.
TYPICAL_SPAN = 3.0


def list_features(examples: Examples, sharpness: float | None = None) -> ListFeatures:
    if sharpness is None:
        spans = [span for each in examples.lists if (span := -min(each.totals))]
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
    matrix = vstack([features(lists) for lists in (examples.lists, spoken) if lists], format="csr")
    costs = COST * class_weights(examples.labels, BALANCE)
    transcript_costs = TRANSCRIPT_SHARE * costs[rows]
    costs[rows] -= transcript_costs
    labels = np.concatenate([examples.labels, examples.labels[rows]])
    return ListExpert(
        features, fit_svm(matrix, labels, np.append(costs, transcript_costs), classes)
    )


def fit_acoustic_expert(examples: Examples, ridge: float, classes: int) -> AcousticExpert | None:
    """Ridge regression from the standardised states to ±1 for each class."""
    heard = {row: each.states for row, each in enumerate(examples.lists) if each.states is not None}
    if not heard:
        return None
    states = np.stack(list(heard.values()), dtype=np.float64)
    targets = np.where(examples.labels[list(heard), None] == np.arange(classes), 1.0, -1.0)
    mean, scale = states.mean(axis=0), (states.std(axis=0) + 1e-6) * np.sqrt(states.shape[1])
    states = (states - mean) / scale
    if len(states) < len(mean):  # The same solution, from the smaller system.
        weights = states.T @ np.linalg.solve(
            states @ states.T + ridge * np.eye(len(states)), targets
        )
    else:
        weights = np.linalg.solve(states.T @ states + ridge * np.eye(len(mean)), states.T @ targets)
    weights /= scale[:, None]
    biases = targets.mean(axis=0) - mean @ weights
    return AcousticExpert(np.vstack([weights, biases]).astype(np.float32))
