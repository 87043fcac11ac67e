"""N-best lists as tensors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from suc_torch.classifiers.base import ClassifierInput
from suc_torch.data.bags import Bags, TensorBags
from suc_torch.devices import moved
from suc_torch.lm.trie import Indices
from suc_torch.model.ragged import Ragged


class Batch(NamedTuple):
    """B lists, padded to N hypotheses. There are B × N bags, and those of padding are empty.

    Attributes:
        ngrams: The LM's log-probabilities on each hypothesis's path.
        contexts: The LM's back-off weights on that path.
        given: The classifier's input.
        constants: (B, N, terms + features) The terms of D, less what depends on the LM's
            parameters, and then the sentence features.
        weight_rows: (B,) Which row of D's weights suits each list's kind of scores.
        is_padding: (B, N)
    """

    ngrams: TensorBags
    contexts: TensorBags
    given: ClassifierInput
    constants: Tensor
    weight_rows: Tensor
    is_padding: Tensor

    def to(self, device: torch.device) -> Self:
        if device == self.constants.device:
            return self
        tensors = (moved(part, device) for part in self[3:])
        return type(self)(
            self.ngrams.to(device), self.contexts.to(device), self.given.to(device), *tensors
        )


@dataclass(frozen=True)
class EncodedLists:
    """Lists whose n-grams have been counted, ready to be batched in any order.

    Attributes:
        bag_numbers: The bag of each hypothesis; equal texts share one.
        prompt_numbers: The bag of each list's prompt, likewise.
    """

    ragged: Ragged
    bag_numbers: Indices
    ngrams: Bags
    contexts: Bags
    features: Bags
    prompt_numbers: Indices
    prompts: Bags
    constants: NDArray[np.float32]
    weight_rows: Indices

    def __len__(self) -> int:
        return len(self.weight_rows)

    def batch(self, lists: Indices, noise: Tensor | None = None) -> Batch:
        sizes = self.ragged.sizes[lists, None]
        ranks = np.arange(int(sizes.max(initial=1)))
        is_padding = ranks >= sizes
        hypotheses = self.ragged.starts[lists, None] + ranks % sizes
        bags = np.where(is_padding, -1, self.bag_numbers[hypotheses]).ravel()
        prompts = self.prompts.take(self.prompt_numbers[lists]).tensors()
        return Batch(
            self.ngrams.take(bags).tensors(),
            self.contexts.take(bags).tensors(),
            ClassifierInput(self.features.take(bags).tensors(), prompts, noise),
            torch.from_numpy(self.constants[hypotheses]),
            torch.from_numpy(self.weight_rows[lists]),
            torch.from_numpy(is_padding),
        )

    def groups_of_like_size(self, hypotheses: int) -> Iterator[Indices]:
        """All the lists, in groups that hold about that many hypotheses once they are padded."""
        longest_first = np.argsort(-self.ragged.sizes, kind="stable")
        while len(longest_first):
            count = max(1, hypotheses // self.ragged.sizes[longest_first[0]])
            yield longest_first[:count]
            longest_first = longest_first[count:]
