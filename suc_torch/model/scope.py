"""Telling a request that fits no class, with no examples of such requests."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel

from suc_torch.data.bags import Indices
from suc_torch.lm.embedder import Vectors
from suc_torch.nbest.lists import NBestList
from suc_torch.scorers.embedding import class_centres

MAX_EXAMPLES_OF_A_CLASS = 512
CONFIDENCE_WEIGHT = 0.3
# The share of good requests that may be turned away.
LOST_SHARE = 0.025
# However alike the held-out rows were, a request that is this familiar is in scope.
MAX_THRESHOLD = 1.35
# With too few rows to find that share, the threshold keeps its distance from the lowest.
CAUTION = 0.75
# What a hypothesis loses in familiarity if it shares no letter with what was heard.
DISAGREEMENT_WEIGHT = 1.75


@dataclass(frozen=True)
class Scope:
    """A request is out of scope if its `familiarity` is below `threshold`.

    Attributes:
        examples: Unit vectors, of which class c has `starts[c]:starts[c + 1]`.
        centres: (classes, width) The direction of each class's mean.
    """

    examples: Vectors
    starts: Indices
    centres: Vectors
    threshold: float = 0.0

    @classmethod
    def of(cls, vectors: Vectors, labels: Indices, classes: int) -> Self:
        order = np.argsort(labels, kind="stable")
        members = np.split(order, np.bincount(labels, minlength=classes).cumsum()[:-1])
        kept = [_spread_over(vectors[rows]) for rows in members]
        return cls(
            np.concatenate(kept),
            np.cumsum([0, *map(len, kept)]),
            class_centres(vectors, labels, classes),
        )

    def familiarity(
        self, vectors: Vectors, labels: Indices, confidences: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The cosines with the nearest example and the centre of the class that each was given."""
        cosines = (vectors * self.centres[labels]).sum(axis=1)
        for label in set(labels.tolist()):
            rows, examples = (
                labels == label,
                self.examples[self.starts[label] : self.starts[label + 1]],
            )
            cosines[rows] += (vectors[rows] @ examples.T).max(axis=1, initial=0)
        return cosines + CONFIDENCE_WEIGHT * confidences


def made_up_by_the_lm(nbest: NBestList) -> float:
    """A narrow LM makes a familiar request of any speech. This is what to take off for that."""
    if nbest.greedy_text is None:
        return 0.0
    heard, chosen = (text.replace(" ", "") for text in (nbest.greedy_text, nbest.texts[0]))
    return DISAGREEMENT_WEIGHT * Indel.normalized_distance(heard, chosen)


def scope_threshold(familiarities: NDArray[np.float64]) -> float:
    """Given those of held-out rows, which are all in scope."""
    if not len(familiarities):
        return 0.0
    ordered, lost = np.sort(familiarities), int(LOST_SHARE * (len(familiarities) + 1))
    return min(MAX_THRESHOLD, float(ordered[lost - 1] if lost else CAUTION * ordered[0]))


def _spread_over(vectors: Vectors) -> Vectors:
    """Some of the distinct ones."""
    distinct = vectors[np.sort(np.unique(vectors[:, :2].sum(axis=1), return_index=True)[1])]
    return distinct[:: 1 + len(distinct) // (MAX_EXAMPLES_OF_A_CLASS + 1)]
