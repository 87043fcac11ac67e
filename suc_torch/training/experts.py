"""Fitting the experts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import vstack

from suc_torch.classifiers.features import TextFeatures
from suc_torch.classifiers.svm import fit_svm
from suc_torch.lm.trie import Indices
from suc_torch.model.experts import AcousticExpert, ListExpert, ListFeatures
from suc_torch.model.fusion import UNSEEN, best_log_loss
from suc_torch.model.lists import CleanList

# These did well, by cross-validation, on every corpus tried.
COST = 6.0
BALANCE = 0.75
TRANSCRIPT_SHARE = 0.3
RIDGES = (0.1, 1.0, 10.0)
# Recognisers' scores come on all scales. They are first scaled so that a typical list spans this
# many nats, and then the dev set has its say.
TYPICAL_SPAN = 3.0
SHARPNESS_STEP = 3.0
MAX_SHARPNESS_STEPS = 2
MIN_GAIN = 1.0  # In nats, over the whole dev set.


class Examples(NamedTuple):
    """Lists, their class numbers, and the normalised transcript of any that has one."""

    lists: list[CleanList]
    labels: Indices
    transcripts: list[str | None]

    def joined(self, other: "Examples") -> "Examples":
        """Both together, without the rows of `other` whose classes the model lacks."""
        kept = np.flatnonzero(other.labels != UNSEEN)
        return Examples(
            self.lists + [other.lists[row] for row in kept],
            np.concatenate([self.labels, other.labels[kept]]),
            self.transcripts + [other.transcripts[row] for row in kept],
        )

    @property
    def sentences(self) -> list[str]:
        """The text to take features from: the transcripts, and each 1-best."""
        return [text for text in self.transcripts if text] + [each.texts[0] for each in self.lists]


def class_weights(labels: Indices, balance: float) -> NDArray[np.float64]:
    """A weight for each row, 1 on average. With `balance` 1, all classes weigh the same."""
    weights = np.bincount(labels)[labels] ** -float(balance)
    return weights / weights.mean()


def only_text(text: str, like: CleanList | None = None) -> CleanList:
    """A list of one hypothesis, with the prompt of `like`."""
    return CleanList([text], [text], [0.0], None, like.prompt if like else "", None)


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


def tune_list_expert(
    train: Examples, dev: Examples, features: ListFeatures, classes: int
) -> ListExpert:
    """Try sharper or blunter scores for as long as the dev set's log-loss falls."""

    def attempt(sharpness: float) -> tuple[float, ListExpert]:
        expert = fit_list_expert(
            train, features.model_copy(update={"sharpness": sharpness}), classes
        )
        return best_log_loss(expert(dev.lists), dev.labels), expert

    if not any(len(each.texts) > 1 for each in dev.lists):
        return fit_list_expert(train, features, classes)
    start = best = attempt(features.sharpness)
    for factor in (1 / SHARPNESS_STEP, SHARPNESS_STEP):
        for _ in range(MAX_SHARPNESS_STEPS):
            tried = attempt(best[1].features.sharpness * factor)
            if tried[0] > best[0] - MIN_GAIN:
                break
            best = tried
        if best is not start:
            break
    return best[1]


def tune_ridge(train: Examples, dev: Examples, classes: int) -> float:
    """The one of RIDGES that gives the acoustic expert the lowest log-loss on dev."""

    def log_loss(ridge: float) -> float:
        expert = fit_acoustic_expert(train, ridge, classes)
        return best_log_loss(expert(dev.lists), dev.labels) if expert else 0.0

    return min(RIDGES, key=log_loss)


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
