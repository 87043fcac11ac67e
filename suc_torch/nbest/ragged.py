"""Lists of different lengths, laid end to end."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.bags import Indices


@dataclass(frozen=True)
class Ragged:
    """List u holds the rows `starts[u]:starts[u + 1]`, of which there is at least one."""

    starts: Indices

    @classmethod
    def of_sizes(cls, sizes: Iterable[int]) -> Self:
        return cls(np.fromiter(accumulate(sizes, initial=0), np.int64))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def firsts(self) -> Indices:
        return self.starts[:-1]

    @cached_property
    def sizes(self) -> Indices:
        return self.starts[1:] - self.firsts

    @cached_property
    def owners(self) -> Indices:
        """The list of each row."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, lists: Indices) -> tuple[Self, Indices]:
        """Those lists alone, and the rows that they hold."""
        taken = self.of_sizes(self.sizes[lists].tolist())
        shifts = self.starts[lists] - taken.firsts
        return taken, np.arange(taken.starts[-1]) + shifts[taken.owners]

    def sum(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        """(rows, ...) gives (lists, ...), as for `mean`."""
        return np.add.reduceat(values, self.firsts, dtype=np.float64)

    def mean(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        return (self.sum(values).T / self.sizes).T

    def centred(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        """Less the mean of their list. What is equal throughout a list comes to exactly 0."""
        offsets = values - values[self.firsts][self.owners]
        return offsets - self.mean(offsets)[self.owners]

    def spread(self, values: NDArray[np.floating]) -> float:
        """The median standard deviation of the lists within which they vary; 1 if there is none.

        Counting the other lists would magnify a rare feature, and so shield it from a penalty.
        """
        deviations = np.sqrt(self.mean(self.centred(values) ** 2))
        return float(np.median(deviations[deviations > 0])) if deviations.any() else 1.0

    def argmax(self, scores: NDArray[np.floating]) -> Indices:
        """The row of each list's highest score; of equals, the first."""
        best = np.flatnonzero(scores == np.maximum.reduceat(scores, self.firsts)[self.owners])
        return best[np.searchsorted(best, self.firsts)]

    def ranks(self, scores: NDArray[np.floating]) -> Indices:
        """Each row's place in its list, from 0 for the highest score."""
        places = np.lexsort((-scores, self.owners)).argsort()
        return places - self.firsts[self.owners]
