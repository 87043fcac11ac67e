"""What an acoustic model makes of one recording."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from suc_torch.asr.voice import has_speech
from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import NBest, States, Utterance


class Transcription(NamedTuple):
    """Emissions from a CTC model, or an N-best list from Whisper; and its `pool_states`.

    Attributes:
        voice: The detector's highest probability of a voice.
    """

    words: Emissions | NBest
    states: States
    voice: float = 1.0

    def added_to(self, utterance: Utterance) -> Utterance:
        utterance = replace(utterance, states=self.states, has_speech=has_speech(self.voice))
        if isinstance(self.words, Emissions):
            return replace(utterance, emissions=self.words)
        return replace(utterance, nbest=self.words)


def middle_states(layers: Sequence[Tensor]) -> Tensor:
    """The mean of the lower and of the upper inner layers; the outer know voices or spelling.

    Args:
        layers: The input and each layer's output, shaped (recordings, frames, width).

    Returns:
        (recordings, frames, 2, width)
    """
    outer = (len(layers) - 1) // 6
    inner = torch.stack(list(layers[1 + outer : len(layers) - outer])).float()
    half = max(1, len(inner) // 2)
    return torch.stack([inner[:half].mean(dim=0), inner[-half:].mean(dim=0)], dim=2)


def pool_states(frames: Tensor) -> NDArray[np.float32]:
    """Summarise a recording's `middle_states` over time, as (3 × width,).

    The lower layers' mean and deviation stand up to noise, and the upper layers' peaks find a
    keyword in a long sentence.
    """
    lower, upper = frames.unbind(dim=1)
    pooled = [lower.mean(dim=0), lower.std(dim=0, correction=0), upper.amax(dim=0)]
    return torch.cat(pooled).numpy(force=True)
