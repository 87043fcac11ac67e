"""Linear classifiers of a whole utterance, whose opinions are fused with the discriminant's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.sparse import csr_array, hstack

from suc_torch.classifiers.features import TextFeatures
from suc_torch.model.lists import CleanList, distinct_texts

PROMPT_WEIGHT = 0.85
MIN_POSTERIOR = 1e-9

Scores = NDArray[np.float32]


class ListFeatures(BaseModel):
    """The features of all a list's hypotheses together, and those of its prompt.

    Attributes:
        sharpness: A hypothesis's probability is proportional to exp(sharpness × its score).
    """

    speech: TextFeatures
    prompt: TextFeatures
    sharpness: float

    def at(self, sharpness: float) -> Self:
        return self.model_copy(update={"sharpness": sharpness})

    def __call__(self, lists: Sequence[CleanList]) -> csr_array:
        """Each feature's value, times the square root of the probability that it was said."""
        texts, chosen, starts = distinct_texts(lists)
        totals = np.fromiter(chain.from_iterable(each.totals for each in lists), np.float32)
        beliefs = np.exp(self.sharpness * totals).clip(min=MIN_POSTERIOR)
        beliefs /= np.repeat(np.add.reduceat(beliefs, starts[:-1]), np.diff(starts))
        posteriors = csr_array((beliefs, chosen, starts), shape=(len(lists), len(texts)))

        features = self.speech.count(texts).matrix(len(self.speech))
        # One product gives both the expected value and, as the imaginary part, the probability.
        features.data = features.data + np.complex64(1j)
        pooled = posteriors @ features
        pooled.data = pooled.data.real / np.sqrt(pooled.data.imag)
        prompts = self.prompt.count([each.prompt for each in lists]).matrix(len(self.prompt))
        return hstack([pooled, PROMPT_WEIGHT * prompts], format="csr")


@dataclass
class ListExpert:
    """`weights` has the shape (features, classes)."""

    features: ListFeatures
    weights: Scores

    def __call__(self, lists: Sequence[CleanList]) -> Scores:
        return self.features(lists) @ self.weights


@dataclass
class AcousticExpert:
    """Classifies the acoustic model's pooled states, which hold what the words may have missed.

    Attributes:
        weights: (state size + 1, classes), with the biases last.
    """

    weights: Scores

    def __call__(self, lists: Sequence[CleanList]) -> Scores:
        """Gives zeros for an utterance that came without a recording."""
        scores = np.zeros((len(lists), self.weights.shape[1]), np.float32)
        heard = {index: each.states for index, each in enumerate(lists) if each.states is not None}
        if heard:
            scores[list(heard)] = (
                np.stack(list(heard.values())) @ self.weights[:-1] + self.weights[-1]
            )
        return scores
