"""Bags of counted items, such as the n-grams of sentences: ragged for storage, padded for sums."""

from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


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
        sums = torch.nn.functional.embedding_bag(
            self.index.flatten(end_dim=-2),
            values,
            per_sample_weights=count.flatten(end_dim=-2),
            mode="sum",
        )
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

    def sum(self, values: Tensor) -> NDArray[np.float64]:
        """Σ count × value for each bag, outside autograd."""
        size = len(self.starts) - 1
        owners = np.repeat(np.arange(size), np.diff(self.starts))
        products = values.numpy(force=True)[self.items] * self.counts.astype(np.float64)
        return np.bincount(owners, products, size).astype(np.float64, copy=False)

    def pad(self, chosen: NDArray[np.int64] | None = None) -> PaddedBags:
        """All the bags, or those whose numbers are in `chosen`, which may have any shape."""
        if chosen is None:
            chosen = np.arange(len(self.starts) - 1)
        starts = self.starts[chosen][..., None]
        lengths = self.starts[chosen + 1][..., None] - starts
        columns = np.arange(lengths.max(initial=1))
        filled = columns < lengths
        positions = (starts + columns)[filled]
        index, count = np.zeros(filled.shape, np.int64), np.zeros(filled.shape, np.float32)
        index[filled], count[filled] = self.items[positions], self.counts[positions]
        return PaddedBags(torch.from_numpy(index), torch.from_numpy(count))
