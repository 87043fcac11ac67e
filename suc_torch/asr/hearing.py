"""What an acoustic model makes of one recording."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import NBest, Utterance


class Hearing(NamedTuple):
    """Emissions from a CTC model, or an N-best list from Whisper; and its `pool_states`."""

    words: Emissions | NBest
    states: NDArray[np.float32]

    def added_to(self, utterance: Utterance) -> Utterance:
        if isinstance(self.words, Emissions):
            return replace(utterance, emissions=self.words, states=self.states)
        return replace(utterance, nbest=self.words, states=self.states)


def middle_states(layers: Sequence[Tensor]) -> Tensor:
    """The mean of the middle third of the layers, which say most of words and least of voices.

    Args:
        layers: The input and each layer's output, shaped (1, frames, width).

    Returns:
        (frames, width)
    """
    depth = len(layers) - 1
    return torch.cat(list(layers[depth // 3 + 1 : max(1, 2 * depth // 3) + 1])).float().mean(dim=0)


def pool_states(frames: Tensor) -> NDArray[np.float32]:
    """The mean and the deviation over time: (frames, width) gives (2 × width,)."""
    return torch.cat([frames.mean(dim=0), frames.std(dim=0, correction=0)]).numpy(force=True)
