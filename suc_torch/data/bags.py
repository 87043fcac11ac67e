"""Bags of counted items, such as the n-grams of sentences: the rows of a sparse matrix."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag

from suc_torch.compiled import compiled
from suc_torch.devices import moved

Indices = NDArray[np.int64]
Starts = NDArray[np.int64]
Items = NDArray[np.int32]
Counts = NDArray[np.float32]


class TensorBags(NamedTuple):
    """`Bags`, for autograd and for any device. No method waits for the device."""

    starts: Tensor
    items: Tensor
    counts: Tensor

    def to(self, device: torch.device) -> Self:
        return type(self)(*(moved(part, device) for part in self))

    @property
    def owners(self) -> Tensor:
        """The bag of each item."""
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.items))

    def sum(self, values: Tensor) -> Tensor:
        """Σ count × value for each bag: (rows, width) gives (bags, width)."""
        return embedding_bag(
            self.items,
            values,
            self.starts,
            mode="sum",
            per_sample_weights=self.counts.to(values.dtype),
            include_last_offset=True,
        )


class Bags(NamedTuple):
    """Bag b holds `items[starts[b]:starts[b + 1]]`, each as often as `counts` says."""

    starts: Starts
    items: Items
    counts: Counts

    @classmethod
    def once_each(cls, starts: Starts, items: Items) -> Self:
        return cls(starts, items, np.ones(len(items), np.float32))

    @classmethod
    def in_order(cls, sequences: Sequence[Sequence[int]]) -> Self:
        starts = np.fromiter(accumulate(map(len, sequences), initial=0), np.int64)
        return cls.once_each(starts, np.fromiter(chain.from_iterable(sequences), np.int32))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum(),
            np.concatenate([part.items for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def check(self, size: int, width: int) -> None:
        """Compiled code trusts its indices, so those from a file are checked first."""
        has_shape = self.size == size and self.starts[-1] == len(self.items) == len(self.counts)
        in_range = 0 <= self.items.min(initial=0) <= self.items.max(initial=0) < width
        if not (has_shape and in_range and np.diff(self.starts, prepend=0).min() >= 0):
            raise ValueError("a table of weights has the wrong shape")

    def take(self, bags: NDArray[np.int64]) -> Self:
        """Those bags, in that order. The number -1 gives an empty one."""
        return type(self)(*_take(*self, bags))

    def sum(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        """Σ count × value for each bag."""
        return _sum(*self, values)

    def times(self, table: Bags, width: int) -> Counts:
        """The product with a matrix whose rows are `table`, shaped (bags, width).

        A row of the table that has `width` items must have them in order.
        """
        return _times(*self, *table, width)

    def tensors(self) -> TensorBags:
        parts = self.starts, self.items.astype(np.int64), self.counts
        return TensorBags(*map(torch.from_numpy, parts))


@compiled
def _take(
    starts: Starts, items: Items, counts: Counts, bags: NDArray[np.int64]
) -> tuple[Starts, Items, Counts]:
    new = np.zeros(len(bags) + 1, np.int64)
    for place, bag in enumerate(bags):
        new[place + 1] = new[place] + (starts[bag + 1] - starts[bag] if bag >= 0 else 0)
    new_items, new_counts = np.empty(new[-1], np.int32), np.empty(new[-1], np.float32)
    for place, bag in enumerate(bags):
        for step in range(new[place + 1] - new[place]):
            new_items[new[place] + step] = items[starts[bag] + step]
            new_counts[new[place] + step] = counts[starts[bag] + step]
    return new, new_items, new_counts


@compiled
def _sum(
    starts: Starts, items: Items, counts: Counts, values: NDArray[np.floating]
) -> NDArray[np.float64]:
    sums = np.zeros(len(starts) - 1)
    for bag in range(len(sums)):
        for at in range(starts[bag], starts[bag + 1]):
            sums[bag] += np.float64(counts[at]) * values[items[at]]
    return sums


@compiled
def _times(
    starts: Starts,
    items: Items,
    counts: Counts,
    rows: Starts,
    columns: Items,
    values: Counts,
    width: int,
) -> Counts:
    products = np.zeros((len(starts) - 1, width), np.float32)
    for bag, product in enumerate(products):
        for at in range(starts[bag], starts[bag + 1]):
            count, first, stop = counts[at], rows[items[at]], rows[items[at] + 1]
            if stop - first == width:  # Vector instructions make this many times as fast.
                row = values[first:stop]
                for column in range(width):
                    product[column] += count * row[column]
            else:
                for cell in range(np.uint64(first), np.uint64(stop)):  # Unsigned is faster.
                    product[np.uint32(columns[cell])] += count * values[cell]
    return products
