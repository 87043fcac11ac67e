"""N-best lists as padded tensors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from suc_torch.data.bags import Indices
from suc_torch.devices import moved
from suc_torch.nbest.gathering import Column, Gathered, gather
from suc_torch.nbest.ragged import Ragged

HYPOTHESES_IN_A_BATCH = 1024
# Dropout draws its masks from the batch, a row for each list, so that a list gets the same mask on
# any device and in any share of a batch.
NOISE_WIDTH = 1021

# By scorer, (lists, classes): what turns its scores on rows that it was fitted to into those that
# it would give had it never seen them.
Corrections = Mapping[str, NDArray[np.float32]]


class Batch(NamedTuple):
    """B lists, padded to N hypotheses.

    Attributes:
        inputs: By scorer, the columns that its `encode` gave.
        corrections: By scorer, (B, classes); see `Corrections`.
        is_padding: (B, N)
        kinds: (B,) One of LIST_KINDS.
        has_sound: (B,) 1 where the sound of a recording has a say.
        noise: (B, NOISE_WIDTH) Uniform random numbers in training; otherwise None.
        posteriors: (B, N) The belief in each hypothesis, once the scorers that rank have spoken.
    """

    inputs: dict[str, list[Gathered]]
    corrections: dict[str, Tensor]
    is_padding: Tensor
    kinds: Tensor
    has_sound: Tensor
    noise: Tensor | None = None
    posteriors: Tensor = torch.zeros(0)

    def to(self, device: torch.device) -> Self:
        if device == self.is_padding.device:
            return self

        def move(part: Gathered) -> Gathered:
            return moved(part, device) if isinstance(part, Tensor) else part.to(device)

        return type(self)(
            {name: list(map(move, parts)) for name, parts in self.inputs.items()},
            {name: moved(each, device) for name, each in self.corrections.items()},
            moved(self.is_padding, device),
            moved(self.kinds, device),
            moved(self.has_sound, device),
            None if self.noise is None else moved(self.noise, device),
        )


@dataclass(frozen=True)
class EncodedLists:
    """Lists whose n-grams have been counted, ready to be batched in any order. See `Batch`."""

    ragged: Ragged
    columns: Mapping[str, Sequence[Column]]
    kinds: Indices
    has_sound: Indices
    corrections: Corrections = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.kinds)

    def batch(self, lists: Indices, noise: Tensor | None = None) -> Batch:
        sizes = self.ragged.sizes[lists, None]
        ranks = np.arange(int(sizes.max(initial=1)))
        is_padding = ranks >= sizes
        hypotheses = self.ragged.starts[lists, None] + ranks % sizes
        return Batch(
            {
                name: [gather(column, lists, hypotheses, is_padding) for column in columns]
                for name, columns in self.columns.items()
            },
            {name: torch.from_numpy(each[lists]) for name, each in self.corrections.items()},
            torch.from_numpy(is_padding),
            torch.from_numpy(self.kinds[lists]),
            torch.from_numpy(self.has_sound[lists]),
            noise,
        )

    def groups_of_like_size(self, hypotheses: int = HYPOTHESES_IN_A_BATCH) -> Iterator[Indices]:
        """All the lists, in groups that hold about that many hypotheses once they are padded."""
        longest_first = np.argsort(-self.ragged.sizes, kind="stable")
        while len(longest_first):
            count = max(1, hypotheses // self.ragged.sizes[longest_first[0]])
            yield longest_first[:count]
            longest_first = longest_first[count:]
