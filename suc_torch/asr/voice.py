"""Telling a voice from noise, in which acoustic models hear letters."""

from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

RATE = 16_000
FRAME = 512
# Silero's usual 0.5 would turn away more words that are whispered, or as loud as their noise.
MIN_PROBABILITY = 0.4
# Past this, it is speech even if the acoustic model can make no letter of it.
SURE_PROBABILITY = 0.8
PEAK = 0.5
# The detector needs a few frames after a short word to make up its mind.
TRAILING_SILENCE = 2048
# Silero's own: the samples that it sees before each frame, and its memory.
CONTEXT, STATE_SHAPE = 64, (1, 1, 128)
# A live call's peak is not known, so that of its last few seconds is used.
MAX_GAIN, PEAK_DECAY = 10.0, 0.995


@cache
def detector_version() -> str:
    return version("silero-vad")


def has_speech(highest_probability: float) -> bool | None:
    """None where the detector is unsure."""
    if MIN_PROBABILITY <= highest_probability < SURE_PROBABILITY:
        return None
    return highest_probability >= SURE_PROBABILITY


def voice_probabilities(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """By Silero's detector, for each FRAME of a recording at RATE, however quiet that is."""
    scaled = np.pad(samples - samples.mean(), (0, TRAILING_SILENCE))
    if not (peak := max(scaled.max(), -scaled.min())):
        return np.zeros(len(scaled) // FRAME, np.float32)
    scaled *= PEAK / peak
    return _detector().audio_forward(scaled)


class LiveDetector:
    """The same detector, for a recording that is still arriving."""

    def __init__(self) -> None:
        self._waiting = np.zeros(CONTEXT, np.float32)
        self._state = dict.fromkeys("hc", np.zeros(STATE_SHAPE, np.float32))
        self._peak = PEAK / MAX_GAIN

    def __call__(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """The probability of each FRAME that these samples, at RATE, complete."""
        self._waiting = np.append(self._waiting, samples)
        if len(self._waiting) < CONTEXT + FRAME:
            return np.zeros(0, np.float32)
        frames = sliding_window_view(self._waiting, CONTEXT + FRAME)[::FRAME]
        self._waiting = self._waiting[len(frames) * FRAME :]
        frames = frames - frames.mean(axis=1, keepdims=True)
        for frame in frames:
            self._peak = max(PEAK / MAX_GAIN, PEAK_DECAY * self._peak, np.abs(frame).max())
            frame *= PEAK / self._peak
        probabilities, self._state["h"], self._state["c"] = _detector().session.run(
            ["speech_probs", "hn", "cn"], {"input": frames, **self._state}
        )
        return probabilities.ravel()


@cache
def _detector() -> Any:
    threads = torch.get_num_threads()
    from silero_vad import load_silero_vad

    torch.set_num_threads(threads)  # Importing it sets them to 1.
    return load_silero_vad(sequence=True)
