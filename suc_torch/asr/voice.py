"""Telling a voice from bursts of noise, in which acoustic models hear letters."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

RATE = 16_000
# Silero's usual 0.5 would turn away more words that are whispered, or as loud as their noise.
MIN_PROBABILITY = 0.4
PEAK = 0.5
# The detector needs a few frames after a short word to make up its mind.
TRAILING_SILENCE = 2048
# Most recordings have speech in their first second, which saves hearing the rest.
OPENING = 2**14


def has_voice(samples: NDArray[np.float32]) -> bool:
    """Whether Silero's detector finds speech anywhere in a recording at RATE, however quiet."""
    samples = samples - samples.mean()
    if not (peak := np.abs(samples).max()):
        return False
    scaled = np.pad(samples / peak * PEAK, (0, TRAILING_SILENCE))
    parts = scaled[:OPENING], scaled
    return any(_detector().audio_forward(part).max() >= MIN_PROBABILITY for part in parts)


@cache
def _detector() -> Any:
    threads = torch.get_num_threads()
    from silero_vad import load_silero_vad

    torch.set_num_threads(threads)  # Importing it sets them to 1.
    return load_silero_vad(sequence=True)
