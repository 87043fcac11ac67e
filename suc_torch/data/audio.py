"""Recordings, read as mono waveforms."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.codecs import HEADERLESS, MAX_CHANNELS, check_size, read_samples
from suc_torch.data.samples import as_array, to_unit_range
from suc_torch.errors import InputError, located

AUDIO_SUFFIXES = frozenset(
    {".aac", ".aif", ".aiff", ".amr", ".au", ".flac", ".m4a", ".mp3", ".mp4"}
    | {".oga", ".ogg", ".opus", ".sph", ".wav", ".webm"}
    | HEADERLESS.keys()
)
# Two microphones on one speaker differ in phase, but they grow loud and soft together.
SAME_SPEECH_CORRELATION = 0.7
LOUDNESS_FRAME_SECONDS = 0.02
SILENT_CHANNEL_LEVEL = 0.01
ROLLOFF, ZERO_CROSSINGS = 0.99, 6

Samples = NDArray[np.float32]


class Waveform(NamedTuple):
    """Mono audio: `samples` has the shape (time,)."""

    samples: NDArray[np.float32]
    sample_rate: int

    @classmethod
    def from_array(cls, values: Any, sample_rate: int, channel: int | None = None) -> Self:
        """Take samples shaped (time,), (channels, time) or (time, channels)."""
        samples = as_array(values)
        if samples.size == 0:
            raise InputError("the recording is empty")
        if samples.ndim not in (1, 2) or (samples.ndim == 2 and min(samples.shape) > MAX_CHANNELS):
            raise InputError(f"a waveform has the shape (channels, time), not {samples.shape}")
        channels = np.atleast_2d(samples)
        if channels.shape[0] > channels.shape[1]:
            channels = channels.T
        check_size(channels.shape[1], len(channels), sample_rate)
        return cls(_to_mono(to_unit_range(channels), int(sample_rate), channel), int(sample_rate))

    def resampled(self, rate: int) -> Samples:
        if self.sample_rate == rate:
            return self.samples
        from scipy.signal import resample_poly  # Slow to import, and lists do not need it.

        # The filter grows with the terms of the ratio: 44,101 Hz would take gigabytes.
        down, up = Fraction(self.sample_rate, rate).limit_denominator(1000).as_integer_ratio()
        return resample_poly(self.samples, up, down, window=_low_pass(max(up, down)))


@dataclass(frozen=True)
class Audio:
    """A recording on disk, or `duration` seconds of it from `offset`. Channels count from 0."""

    path: Path
    offset: float = 0.0
    duration: float | None = None
    channel: int | None = None
    _in_memory: Waveform | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, waveform: Waveform) -> Self:
        """A recording that has no file."""
        return cls(Path(), _in_memory=waveform)

    def load(self) -> Waveform:
        if self._in_memory:
            return self._in_memory
        with located(self.path):
            try:
                if not self.path.is_file():
                    raise InputError("no such file")
                with self.path.open("rb") as file:
                    samples, rate = read_samples(
                        file, self.offset, self.duration, suffix=self.path.suffix
                    )
            except OSError as error:
                raise InputError(error.strerror) from error
            return Waveform.from_array(samples, rate, self.channel)


@lru_cache(maxsize=8)
def _low_pass(factor: int) -> Samples:
    """The default filter of torchaudio, which saved models have learnt to hear through."""
    cutoff = ROLLOFF / factor
    reach = int(ZERO_CROSSINGS / cutoff)
    times = cutoff * np.arange(-reach, reach + 1)
    window = np.cos(np.pi * times / (2 * ZERO_CROSSINGS)) ** 2
    return (cutoff * np.sinc(times) * window).astype(np.float32)


def _to_mono(
    channels: NDArray[np.float32], sample_rate: int, channel: int | None
) -> NDArray[np.float32]:
    if channel is not None:
        if not 0 <= channel < len(channels):
            raise InputError(f"there is no channel {channel}; the last is {len(channels) - 1}")
        return np.ascontiguousarray(channels[channel])
    if len(channels) == 1:
        return np.ascontiguousarray(channels[0])
    levels = channels.std(axis=1)
    loudest = channels[levels.argmax()]
    audible = channels[levels >= SILENT_CHANNEL_LEVEL * levels.max()]
    if not all(_same_speech(loudest, other, sample_rate) for other in audible):
        raise InputError(
            "its channels hold different speech; name the caller's with 'channel', "
            f"from 0 to {len(channels) - 1}"
        )
    # A channel wired in reverse would cancel the others.
    polarity = np.where(audible @ loudest < 0, np.float32(-1), np.float32(1))
    return polarity @ audible / np.float32(len(audible))


def _same_speech(first: NDArray[np.float32], second: NDArray[np.float32], rate: int) -> bool:
    starts = np.arange(0, len(first), round(LOUDNESS_FRAME_SECONDS * rate))
    a, b = (np.add.reduceat(np.abs(samples), starts) for samples in (first, second))
    a, b = a - a.mean(), b - b.mean()
    return bool(a @ b >= SAME_SPEECH_CORRELATION * np.linalg.norm(a) * np.linalg.norm(b))
