"""N-best lists as padded tensors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from suc_torch.classifiers.base import ClassifierInput
from suc_torch.data.bags import Bags, PaddedBags
from suc_torch.lm.trie import Indices

# One very long list would otherwise be padded onto every other list in its batch.
MAX_PADDED_CELLS = 2**23


class Batch(NamedTuple):
    """B lists of up to N hypotheses. The bags have the shape (B, N, items).

    Attributes:
        ngrams: The LM's log-probabilities on each hypothesis's path.
        contexts: The LM's back-off weights on that path.
        given: The classifier's input.
        constants: (B, N, terms + features) The terms of D, less what depends on the LM's
            parameters, and then the sentence features.
        is_total: (B,) 1 where the recogniser's scores are totals, 0 where they are acoustic.
        mask: (B, N) Where there is a hypothesis.
    """

    ngrams: PaddedBags
    contexts: PaddedBags
    given: ClassifierInput
    constants: Tensor
    is_total: Tensor
    mask: Tensor

    def to(self, device: torch.device) -> Self:
        return type(self)(*(part.to(device) for part in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class EncodedLists:
    """Lists whose n-grams have been counted, ready to be batched in any order.

    Attributes:
        starts: List u holds the hypotheses `starts[u]:starts[u + 1]`.
        bag_numbers: The bag of each hypothesis; equal texts share one.
    """

    starts: Indices
    bag_numbers: Indices
    ngrams: Bags
    contexts: Bags
    features: Bags
    prompts: Bags
    constants: NDArray[np.float32]
    is_total: Indices

    def __len__(self) -> int:
        return len(self.is_total)

    def batch(self, lists: Indices, noise: Tensor | None = None) -> Batch:
        starts = self.starts[lists, None]
        sizes = self.starts[lists + 1, None] - starts
        ranks = np.arange(sizes.max(initial=1))
        mask = ranks < sizes
        hypotheses = starts + ranks * mask
        bags = self.bag_numbers[hypotheses]
        return Batch(
            self.ngrams.pad(bags, mask),
            self.contexts.pad(bags, mask),
            ClassifierInput(self.features.pad(bags, mask), self.prompts.pad(lists), noise),
            torch.from_numpy(self.constants[hypotheses]),
            torch.from_numpy(self.is_total[lists]),
            torch.from_numpy(mask),
        )

    def groups(self, lists: Indices, size: int) -> Iterator[Indices]:
        """Cut `lists` into groups of `size`, or smaller ones where padding would fill memory."""
        for start in range(0, len(lists), size):
            group = lists[start : start + size]
            longest = (self.starts[group + 1] - self.starts[group]).max()
            if size == 1 or len(group) * longest * self._widths[group].max() <= MAX_PADDED_CELLS:
                yield group
            else:
                yield from self.groups(group, (size + 1) // 2)

    def groups_of_like_size(self, size: int) -> Iterator[Indices]:
        """All the lists, grouped so that they need little padding."""
        return self.groups(np.argsort(self._widths, kind="stable"), size)

    @cached_property
    def _widths(self) -> Indices:
        widths = np.diff(self.ngrams.starts + self.contexts.starts + self.features.starts)
        return np.maximum.reduceat(widths[self.bag_numbers], self.starts[:-1])
