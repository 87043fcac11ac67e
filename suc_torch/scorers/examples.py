"""Labelled lists, which scorers are fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from suc_torch.data.bags import Indices
from suc_torch.nbest.lists import NBestList, NBestLists
from suc_torch.scorers.text_features import TextFeatures

# The number of a label that training lacks.
UNSEEN = -1
# Of a transcribed row's weight, this much goes to the transcript and the rest to its list.
TRANSCRIPT_SHARE = 0.3


class Surplus(NamedTuple):
    """More training rows than can be held with their features. Each process has only its share.

    Attributes:
        size: Of all the shares.
        take: Gives the lists and the classes of some rows, by their places in this process's.
    """

    size: int
    take: Callable[[Indices], tuple[NBestLists, Indices]]


@dataclass(frozen=True)
class Examples:
    """Lists, their class numbers, and the normalised transcript of any that has one.

    Attributes:
        classes: How many there are, whether or not these rows have them all.
        scales: For each of LIST_KINDS, what turns its totals into log-probabilities.
        device: Where to fit a network.
        surplus: For a scorer that can learn a batch at a time.
    """

    lists: NBestLists
    labels: Indices
    transcripts: list[str | None]
    classes: int
    scales: tuple[float, float, float] = (1.0, 1.0, 1.0)
    device: torch.device = field(default=torch.device("cpu"))
    surplus: Surplus | None = None

    @classmethod
    def of_texts(
        cls, texts: Sequence[str], labels: Indices, classes: int, prompts: Sequence[str] = ()
    ) -> Self:
        lists = NBestLists(map(NBestList.of_text, texts, prompts or repeat(""), strict=False))
        return cls(lists, labels, [None] * len(texts), classes)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            lists=NBestLists(self.lists[row] for row in rows),
            labels=self.labels[rows],
            transcripts=[self.transcripts[row] for row in rows],
        )

    def joined(self, other: Examples) -> Self:
        return replace(
            self,
            lists=NBestLists(self.lists + other.lists),
            labels=np.append(self.labels, other.labels),
            transcripts=self.transcripts + other.transcripts,
        )

    def with_transcripts(
        self, balance: float
    ) -> tuple[list[NBestLists], Indices, NDArray[np.float64]]:
        """The lists, then each transcript as a list of one; with all their labels and weights."""
        rows = [row for row, text in enumerate(self.transcripts) if text is not None]
        typed = (NBestList.of_text(self.transcripts[r] or "", self.lists[r].prompt) for r in rows)
        weights = class_weights(self.labels, balance)
        transcript_weights = TRANSCRIPT_SHARE * weights[rows]
        weights[rows] -= transcript_weights
        return (
            [part for part in (self.lists, NBestLists(typed)) if part],
            np.append(self.labels, self.labels[rows]),
            np.append(weights, transcript_weights),
        )

    @cached_property
    def speech_features(self) -> TextFeatures:
        """Of the transcripts, and of each 1-best."""
        said = [text for text in self.transcripts if text]
        return TextFeatures.weighted(said + [each.texts[0] for each in self.lists])

    @cached_property
    def prompt_features(self) -> TextFeatures:
        return TextFeatures.weighted([each.prompt for each in self.lists], words_only=True)


def class_weights(labels: Indices, balance: float) -> NDArray[np.float64]:
    """A weight for each row, 1 on average. With `balance` 1, all classes weigh the same."""
    weights = np.bincount(labels)[labels] ** -float(balance)
    return weights / weights.mean()
