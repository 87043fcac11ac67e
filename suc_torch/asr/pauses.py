"""Cutting the pauses out of a recording.

Acoustic models hear letters in line noise, and it swamps the states that they pool. The voice
detector says roughly where the speech is. It misses weak sounds such as the s of "six", so each
edge is then set where the spectrum rises above that of the pause beside it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from suc_torch.asr import voice
from suc_torch.data.audio import Samples

# Lengths are in samples. The detector can be this late for the start of a word.
REACH = round(0.4 * voice.RATE)
# It can go on hearing a voice for this long after the end.
HANGOVER = round(0.15 * voice.RATE)
# The noise is measured on this much of a pause, unless the pause is too short to tell from speech.
NOISE_SAMPLE = round(0.25 * voice.RATE)
MIN_PAUSE = round(0.2 * voice.RATE)
# Between two stretches of speech, this much more stays on each side of a pause.
INNER_MARGIN = round(0.07 * voice.RATE)
# Sounds fade in and out below the noise, so this much more is kept at each edge.
MARGIN = round(0.08 * voice.RATE)
WINDOW, HOP = 512, 128
# Eight bands up to 4 kHz, which every recording has. The lowest bins hold hum.
BAND_EDGES = np.linspace(4, 128, 9).astype(int)
# A frame is audible if its bands have this many times the power of the noise, on average.
AUDIBLE_RATIO = 2.5
# However clean the recording, nothing this far below its loudest band is audible: 60 dB.
DYNAMIC_RANGE = 1e6
# What is within 15 dB of the loudest frame may be speech that the detector missed.
MIN_HEADROOM = 30
POSSIBLE_VOICE = 0.2
# As a share of the recording's highest probability of a voice.
CLEAR_VOICE = 0.7
# What is kept of a recording with no voice. It is rejected, but it still gets a class.
EXCERPT = 2 * voice.RATE


def without_pauses(samples: Samples, probabilities: NDArray[np.float32]) -> Samples:
    """The stretches of speech, joined. `probabilities` are the detector's, on these samples."""
    if probabilities.max() < voice.MIN_PROBABILITY:
        middle = int(probabilities.argmax()) * voice.FRAME
        start = max(0, min(middle - EXCERPT // 2, len(samples) - EXCERPT))
        return samples[start : start + EXCERPT].copy()
    spans = [_edges(samples, *stretch) for stretch in _stretches(probabilities)]
    starts, stops = np.array(spans).T
    starts[1:] -= INNER_MARGIN
    stops[:-1] += INNER_MARGIN
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    return np.concatenate([samples[a:b] for a, b in zip(starts, stops, strict=True)])


def _stretches(probabilities: NDArray[np.float32]) -> Iterator[tuple[slice, slice]]:
    """Each stretch of samples that may hold a voice, and the part of it that clearly does."""
    possible = np.flatnonzero(probabilities >= POSSIBLE_VOICE)
    is_clear = probabilities >= CLEAR_VOICE * probabilities.max()
    gaps = np.flatnonzero(np.diff(possible) * voice.FRAME > 2 * REACH)
    for frames in np.split(possible, gaps + 1):
        if len(clear := frames[is_clear[frames]]):
            yield _span(frames), _span(clear)


def _span(frames: NDArray[np.int64]) -> slice:
    return slice(int(frames[0]) * voice.FRAME, int(frames[-1] + 1) * voice.FRAME)


def _edges(samples: Samples, possible: slice, clear: slice) -> tuple[int, int]:
    first, last = max(0, possible.start - REACH), min(len(samples), possible.stop + REACH)
    power = _band_power(samples[first:last])
    before = samples[max(0, first - NOISE_SAMPLE) : possible.start]
    after = samples[possible.stop : last + NOISE_SAMPLE][::-1]
    start = first + _quiet_length(power, _noise(before, power))
    stop = last - _quiet_length(power[::-1], _noise(after, power))
    # A pause can be louder than the speech, as when the line rings.
    start = min(start, clear.start, len(samples) - 1)
    return start, max(stop, clear.stop - HANGOVER, start + voice.FRAME)


def _noise(pause: Samples, speech_power: NDArray[np.float32]) -> NDArray[np.float32]:
    """The power of each band in the first part of `pause`, which is far from the speech."""
    floor = max(speech_power.max() / DYNAMIC_RANGE, np.finfo(np.float32).tiny)
    noise = np.full(len(BAND_EDGES) - 1, floor, np.float32)
    if len(pause) >= MIN_PAUSE:
        noise += np.median(_band_power(pause[: min(NOISE_SAMPLE, len(pause) // 2)]), axis=0)
    most = max(speech_power.sum(axis=1).max() / MIN_HEADROOM, floor)
    return noise * min(1.0, float(most / noise.sum()))


def _quiet_length(power: NDArray[np.float32], noise: NDArray[np.float32]) -> int:
    """The samples before the middle of the first audible frame, less the MARGIN."""
    is_audible = (power / noise).mean(axis=1) > AUDIBLE_RATIO
    quiet_frames = int(is_audible.argmax()) if is_audible.any() else len(power)
    return max(0, HOP * quiet_frames + WINDOW // 2 - MARGIN)


def _band_power(samples: Samples) -> NDArray[np.float32]:
    """Returns: (frames, bands)."""
    padded = np.pad(samples, (0, max(0, WINDOW - len(samples))))
    frames = sliding_window_view(padded, WINDOW)[::HOP] * np.hanning(WINDOW).astype(np.float32)
    power = np.abs(np.fft.rfft(frames)[:, : BAND_EDGES[-1]]) ** 2
    return np.add.reduceat(power, BAND_EDGES[:-1], axis=1)
