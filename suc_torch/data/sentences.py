"""Sentences that are split into words once, however many models then look the words up."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import accumulate, chain, count, repeat
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Words(NamedTuple):
    """Sentence s has the words `distinct[n]`, for each n in `numbers[starts[s]:starts[s + 1]]`."""

    distinct: list[str]
    numbers: NDArray[np.int64]
    starts: NDArray[np.int64]

    def look_up(self, table: Mapping[str, int], default: int) -> NDArray[np.int64]:
        """The value of each word of each sentence."""
        values = map(table.get, self.distinct, repeat(default))
        return np.fromiter(values, np.int64, len(self.distinct))[self.numbers]

    def sum(self, values: list[int]) -> NDArray[np.int64]:
        """For each sentence, given a value for each distinct word."""
        totals = np.zeros(len(self.numbers) + 1, np.int64)
        np.array(values, np.int64)[self.numbers].cumsum(out=totals[1:])
        totals = totals[self.starts]
        return totals[1:] - totals[:-1]


class Sentences(tuple[str, ...]):
    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        return texts if isinstance(texts, cls) else cls(texts)

    @cached_property
    def words(self) -> Words:
        starts = np.fromiter(accumulate(map(len, map(str.split, self)), initial=0), np.int64)
        return Words(*numbered(chain.from_iterable(map(str.split, self))), starts)


def numbered(texts: Iterable[str]) -> tuple[list[str], NDArray[np.int64]]:
    """The texts without repeats, and the place among those of each."""
    places: dict[str, int] = defaultdict(count().__next__)
    numbers = np.fromiter(map(places.__getitem__, texts), np.int64)
    return list(places), numbers
