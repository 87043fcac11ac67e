"""Telling key tones, ringing and beeps from speech. Acoustic models hear words in them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from suc_torch.data.audio import Waveform

FRAME_SECONDS = 0.032
PEAK_HALF_WIDTH = 2  # In bins: the main lobe of a Hann window.
# Line tones start at 350 Hz. A hummed "mm-hm" is as pure, but lower.
LOWEST_BIN = round(340 * FRAME_SECONDS)
# Spoken digits reached 0.94.
TONAL_SHARE = 0.98
MAX_FRAMES = 2000


def is_only_tones(waveform: Waveform) -> bool:
    """Whether nearly all the energy lies in one or two steady peaks at a time."""
    return tonal_share(waveform) >= TONAL_SHARE


def tonal_share(waveform: Waveform) -> float:
    size = round(FRAME_SECONDS * waveform.sample_rate)
    if len(waveform.samples) < size:
        return 0.0
    step = max(size // 2, len(waveform.samples) // MAX_FRAMES)
    frames = sliding_window_view(waveform.samples, size)[::step]
    power = (
        np.abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(size))) ** 2
    )
    totals, bins = power.sum(axis=1), np.arange(power.shape[1])
    for _ in range(2):
        peaks = LOWEST_BIN + power[:, LOWEST_BIN:].argmax(axis=1, keepdims=True)
        power[np.abs(bins - peaks) <= PEAK_HALF_WIDTH] = 0
    loud = totals > 0.1 * totals.max()
    # A quantile, since the frames where a tone starts or stops are never pure.
    return (
        float(np.quantile(1 - power.sum(axis=1)[loud] / totals[loud], 0.4)) if loud.any() else 0.0
    )
