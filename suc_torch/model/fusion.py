"""Calibrated class probabilities, from the opinions of the discriminant and of the experts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suc_torch.errors import InputError
from suc_torch.lm.trie import Indices
from suc_torch.model.lists import CleanList

SOURCES = ("discriminant", "list expert", "acoustic expert")
# What the weights are taken to be until held-out rows say otherwise, and how firmly.
PRIOR_MEANS = np.array([0.5, 3.0, 0.0])
PRIOR_DEVIATIONS = np.array([0.5, 2.0, 4.0])
WORDS_ONLY = np.array([1.0, 1.0, 0.0])
MIN_WEIGHT = 1e-3
UNSEEN = -1
REJECT_ALL = 2.0

Floats = NDArray[np.float64]


class Opinions(NamedTuple):
    """On U utterances and M classes.

    Attributes:
        scores: (U, M, sources) Zeros from a source that is absent, and from the acoustic expert
            for a class that it has no say on.
        has_audio: (U,) Whether the acoustic expert has an opinion.
        winners: (U, M) The hypothesis with the highest D for each class.
    """

    scores: NDArray[np.float32]
    has_audio: NDArray[np.bool_]
    winners: Indices

    @classmethod
    def zeros(cls, utterances: int, classes: int) -> Self:
        scores = np.zeros((utterances, classes, len(SOURCES)), np.float32)
        return cls(scores, np.zeros(utterances, bool), np.zeros((utterances, classes), np.int64))

    @property
    def sound_has_say(self) -> NDArray[np.bool_]:
        """Returns: (U, M)."""
        return self.scores[..., 2] != 0

    def joined(self, other: "Opinions") -> Self:
        return type(self)(
            np.concatenate([self.scores, other.scores]),
            np.concatenate([self.has_audio, other.has_audio]),
            np.concatenate([self.winners, other.winners]),
        )


@dataclass(frozen=True)
class Fusion:
    """P(C|X) is the softmax of a weighted sum of SOURCES. With one source, that is a temperature.

    Attributes:
        weights: (2, sources) For utterances without a recording, and with one.
        confidences: Those of the rows that it was fitted to, highest first; 0 for silent ones,
            which no threshold accepts.
        correct: Whether each was right.
    """

    weights: Floats
    confidences: Floats
    correct: NDArray[np.bool_]

    @classmethod
    def prior(cls) -> Self:
        return cls(np.stack([PRIOR_MEANS, PRIOR_MEANS]), np.zeros(0), np.zeros(0, bool))

    @classmethod
    def fit(cls, held_out: Opinions, labels: Indices, lists: Sequence[CleanList]) -> Self:
        """`labels` are class numbers, or UNSEEN."""
        seen = labels != UNSEEN
        has_say = held_out.sound_has_say
        heard = seen & has_say[np.arange(len(labels)), labels]
        weights = np.stack(
            [
                _fit_weights(held_out.scores[seen] * WORDS_ONLY, labels[seen]).x,
                _fit_weights(
                    held_out.scores[heard].astype(np.float64), labels[heard], has_say[heard]
                ).x,
            ]
        )
        probabilities = _fuse(held_out, weights)
        chosen = probabilities.argmax(axis=1)
        winners = held_out.winners[np.arange(len(chosen)), chosen]
        silent = list(map(CleanList.is_silent, lists, winners, held_out.has_audio))
        confidences = np.where(silent, 0, probabilities.max(axis=1))
        order = np.argsort(-confidences, kind="stable")
        return cls(weights, confidences[order], (chosen == labels)[order])

    def __call__(self, opinions: Opinions) -> Floats:
        """Returns: (U, M)."""
        return _fuse(opinions, self.weights)

    def threshold(self, precision: float) -> tuple[float, float]:
        """The threshold that accepted the most held-out rows at this precision, and that share."""
        if not 0 < precision < 1:
            raise InputError(f"target_precision must be between 0 and 1, not {precision}")
        accepted = np.arange(1, len(self.correct) + 1)
        # A threshold cannot part equal confidences.
        possible = np.diff(self.confidences, append=0) < 0
        reached = np.flatnonzero(possible & (self.correct.cumsum() >= precision * accepted))
        if not len(reached):
            return REJECT_ALL, 0.0
        count = int(reached[-1]) + 1
        if count == np.count_nonzero(self.confidences):
            return 0.0, count / len(accepted)
        return float(self.confidences[count - 1 : count + 1].mean()), count / len(accepted)


def best_temperature(
    scores: NDArray[np.float32], labels: Indices, source: str = "list expert"
) -> tuple[float, float]:
    """The weight that calibrates one source's (U, M) scores, and the summed log-loss with it."""
    seen, column = labels != UNSEEN, SOURCES.index(source)
    fitted = _fit_weights(scores[seen, :, None] * np.eye(len(SOURCES))[column], labels[seen])
    return float(fitted.x[column]), float(fitted.fun)


def _fuse(opinions: Opinions, weights: Floats) -> Floats:
    """The sound only shares out what the words give to the classes that it has a say on."""
    probabilities = np.exp(_log_softmax(opinions.scores @ (weights[0] * WORDS_ONLY)))
    if (heard := opinions.has_audio).any():
        by_words, has_say = probabilities[heard], opinions.sound_has_say[heard]
        shares = np.exp(_log_softmax(opinions.scores[heard] @ weights[1], has_say))
        total = by_words.sum(axis=1, keepdims=True, where=has_say)
        probabilities[heard] = np.where(has_say, total * shares, by_words)
    return probabilities


def _fit_weights(
    scores: NDArray[np.floating], labels: Indices, is_open: NDArray[np.bool_] | None = None
) -> Any:
    from scipy.optimize import minimize  # Slow to import, and prediction does not need it.

    rows = np.arange(len(labels))

    def cost_and_gradient(weights: Floats) -> tuple[float, Floats]:
        log_probs, strain = (
            _log_softmax(scores @ weights, is_open),
            (weights - PRIOR_MEANS) / PRIOR_DEVIATIONS,
        )
        errors = np.exp(log_probs)
        errors[rows, labels] -= 1
        cost = strain @ strain / 2 - log_probs[rows, labels].sum()
        return cost, strain / PRIOR_DEVIATIONS + np.einsum("um,ums->s", errors, scores)

    bounds = [(MIN_WEIGHT, None)] * len(SOURCES)
    return minimize(cost_and_gradient, PRIOR_MEANS, jac=True, bounds=bounds)


def _log_softmax(logits: Floats, is_open: NDArray[np.bool_] | None = None) -> Floats:
    if is_open is not None:
        logits = np.where(is_open, logits, -np.inf)
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
