"""What an acoustic model makes of one recording."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from suc_torch.asr.voice import has_speech
from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import NBest, States, Utterance


class Transcription(NamedTuple):
    """Emissions from a CTC model, or an N-best list from Whisper; and its `pool_states`.

    Attributes:
        voice: The detector's highest probability of a voice.
        heard_with: See `Utterance`.
    """

    words: Emissions | NBest
    states: States
    voice: float = 1.0
    heard_with: str = ""

    def added_to(self, utterance: Utterance) -> Utterance:
        """An utterance whose states were taken away gets none when it is heard again."""
        is_stateless = utterance.heard_with is not None and utterance.states is None
        utterance = replace(
            utterance,
            states=None if is_stateless else self.states,
            has_speech=has_speech(self.voice),
            heard_with=self.heard_with,
        )
        if isinstance(self.words, Emissions):
            return replace(utterance, emissions=self.words)
        return replace(utterance, nbest=self.words)


def band_states(layers: Sequence[Tensor]) -> Tensor:
    """The mean of each band of layers: the lower and the upper inner ones, and the top sixth.

    The bottom sixth knows voices more than words.

    Args:
        layers: The input and each layer's output, shaped (recordings, frames, width).

    Returns:
        (recordings, frames, 3, width)
    """
    outer = (len(layers) - 1) // 6
    inner, top = layers[1 + outer : len(layers) - outer], layers[-max(1, outer) :]
    half = max(1, len(inner) // 2)
    bands = (inner[:half], inner[-half:], top)
    return torch.stack([torch.stack(list(band)).float().mean(dim=0) for band in bands], dim=2)


def pool_states(frames: Tensor) -> Tensor:
    """A recording's `band_states` over time: (bands, 3, width) The mean, deviation and peak."""
    pooled = [frames.mean(dim=0), frames.std(dim=0, correction=0), frames.amax(dim=0)]
    return torch.stack(pooled, dim=1)
