"""Bags of counted items, such as the n-grams of sentences: ragged for storage, padded for sums."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import embedding_bag


class PaddedBags(NamedTuple):
    """`index` and `count` have the shape (..., items). Padding has the count 0."""

    index: Tensor  # type: ignore[assignment]  # Hides a method of tuple.
    count: Tensor  # type: ignore[assignment]

    def to(self, device: torch.device) -> Self:
        return type(self)(self.index.to(device), self.count.to(device))

    def sum(self, values: Tensor) -> Tensor:
        """Σ count × value for each bag: (rows,) gives (...); (rows, width) gives (..., width)."""
        count = self.count.to(values.dtype)
        if values.ndim == 1:
            return (values.gather(0, self.index.flatten()).view_as(count) * count).sum(dim=-1)
        index, count, starts = self.index.flatten(end_dim=-2), count.flatten(end_dim=-2), None
        if values.is_cpu:  # Most of the work is padding. On a GPU, finding it would stall.
            filled = count != 0
            sizes, positions = filled.sum(dim=1), filled.flatten().nonzero()[:, 0]
            index, count = index.flatten()[positions], count.flatten()[positions]
            starts = sizes.cumsum(dim=0) - sizes
        sums = embedding_bag(index, values, starts, per_sample_weights=count, mode="sum")
        return sums.view(*self.index.shape[:-1], values.shape[1])


class Bags(NamedTuple):
    """Bag b holds `items[starts[b]:starts[b + 1]]`, each as often as `counts` says."""

    starts: NDArray[np.int64]
    items: NDArray[np.int32]
    counts: NDArray[np.float32]

    @classmethod
    def collect(cls, bags: NDArray[np.int64], items: NDArray[np.int64], size: int) -> Self:
        """Put each item in its bag, of `size` bags."""
        pairs, counts = np.unique(bags << 32 | items, return_counts=True)
        starts = np.searchsorted(pairs, np.arange(size + 1) << 32)
        return cls(starts, pairs.astype(np.int32), counts.astype(np.float32))

    @classmethod
    def in_order(cls, sequences: Sequence[Sequence[int]]) -> Self:
        """Bags that keep the order of their items, each of which counts once."""
        items = np.fromiter(chain.from_iterable(sequences), np.int32)
        return cls(np.cumsum([0, *map(len, sequences)]), items, np.ones(len(items), np.float32))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def owners(self) -> NDArray[np.int64]:
        """The bag of each item."""
        return np.repeat(np.arange(self.size), np.diff(self.starts))

    def sum(self, values: Tensor) -> NDArray[np.float64]:
        """Σ count × value for each bag, outside autograd."""
        products = values.numpy(force=True)[self.items] * self.counts.astype(np.float64)
        return np.bincount(self.owners, products, self.size).astype(np.float64, copy=False)

    def matrix(self, width: int) -> csr_array:
        return csr_array((self.counts, self.items, self.starts), shape=(self.size, width))

    def pad(
        self, chosen: NDArray[np.int64] | None = None, mask: NDArray[np.bool_] | bool = True
    ) -> PaddedBags:
        """All the bags, or those whose numbers are in `chosen`, which may have any shape.

        Bags are left empty where `mask` is false.
        """
        if chosen is None:
            chosen = np.arange(self.size)
        starts = self.starts[chosen].ravel()
        lengths = (self.starts[chosen + 1].ravel() - starts) * np.ravel(mask)
        width, before = lengths.max(initial=1), lengths.cumsum() - lengths
        steps = np.arange(lengths.sum())
        sources = steps + np.repeat(starts - before, lengths)
        targets = steps + np.repeat(width * np.arange(len(starts)) - before, lengths)
        index, count = (np.zeros((*chosen.shape, width), kind) for kind in (np.int64, np.float32))
        index.ravel()[targets], count.ravel()[targets] = self.items[sources], self.counts[sources]
        return PaddedBags(torch.from_numpy(index), torch.from_numpy(count))
