"""Labelled lists."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suc_torch.lm.trie import Indices
from suc_torch.model.fusion import UNSEEN
from suc_torch.model.lists import CleanList


class Examples(NamedTuple):
    """Lists, their class numbers, and the normalised transcript of any that has one."""

    lists: list[CleanList]
    labels: Indices
    transcripts: list[str | None]

    @classmethod
    def none(cls) -> "Examples":
        return cls([], np.zeros(0, np.int64), [])

    def take(self, rows: Indices) -> "Examples":
        lists, transcripts = (
            [self.lists[row] for row in rows],
            [self.transcripts[row] for row in rows],
        )
        return Examples(lists, self.labels[rows], transcripts)

    def joined(self, other: "Examples") -> "Examples":
        """Both together, without the rows of `other` whose classes the model lacks."""
        lists, labels, transcripts = other.take(np.flatnonzero(other.labels != UNSEEN))
        return Examples(
            self.lists + lists, np.append(self.labels, labels), self.transcripts + transcripts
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
    return CleanList([text], [text], [0.0], [], like.prompt if like else "", None)
