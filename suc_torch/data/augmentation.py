"""Noise, and other changes to a recording that leave its class as it was."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator

from suc_torch.data.audio import Samples, Waveform
from suc_torch.data.manifest import read_input
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError

# Noise is held in memory, so a large folder gives only some of its files, and their beginnings.
NOISE_FILES, NOISE_SECONDS, NOISE_RATE = 60, 30.0, 16_000
# The speech's level is that of its frames within 20 dB of the loudest, whatever its pauses.
FRAME_SECONDS, LOUD_SHARE = 0.02, 0.01
# Made-up noise has this many dB less in each octave: from white to brown.
SLOPES = (0.0, 6.0)
LOWEST_HERTZ = 100.0

SPEEDS = (0.9, 1.0, 1.1)
NOISY_SHARE, SNRS = 0.5, (5.0, 40.0)
TELEPHONE_SHARE, TELEPHONE_BAND = 0.25, (300.0, 3400.0)
MASKED_SHARE, MASK_CENTRES, MASK_OCTAVES = 0.5, (200.0, 4000.0), 0.5
# There is one gap for each second. It is shorter than a syllable.
GAP_SECONDS = 0.05


class Noise:
    """Recordings of noise, at NOISE_RATE. With none, it is made up."""

    def __init__(self, recordings: Sequence[Samples] = ()) -> None:
        self.recordings = recordings

    @classmethod
    def read(cls, path: Path | None) -> Self:
        """From a recording, or a folder of them."""
        rows = read_input(path, channel=0) if path else []
        recordings = []
        for row in rows[:: 1 + max(0, len(rows) - 1) // NOISE_FILES]:
            if not (isinstance(row, Utterance) and row.audio):
                raise InputError(f"{path}: noise must be a recording, or a folder of them")
            excerpt = replace(row.audio, duration=row.audio.duration or NOISE_SECONDS).load()
            if not excerpt.samples.any():
                raise InputError(f"{row.audio.path}: it is silent, so it cannot serve as noise")
            recordings.append(excerpt.resampled(NOISE_RATE))
        return cls(recordings)

    def digest(self) -> bytes:
        return b"".join(hashlib.sha256(each.tobytes()).digest() for each in self.recordings)

    def added_to(self, speech: Waveform, snr: float, random: Generator) -> Waveform:
        """`snr` is in decibels."""
        noise = self._draw(len(speech.samples), speech.sample_rate, random)
        gain = np.sqrt(_speech_power(speech) / (np.mean(noise**2) + 1e-20)) * 10 ** (-snr / 20)
        return speech._replace(samples=(speech.samples + gain * noise).astype(np.float32))

    def _draw(self, length: int, rate: int, random: Generator) -> Samples:
        if not self.recordings:
            octaves = np.log2(np.fft.rfftfreq(length, 1 / rate).clip(min=LOWEST_HERTZ))
            gains = 10 ** (-random.uniform(*SLOPES) * octaves / 20)
            return _filtered(random.standard_normal(length, np.float32), gains)
        recording = self.recordings[int(random.integers(len(self.recordings)))]
        places = random.integers(len(recording)) + np.arange(1 + length * NOISE_RATE // rate)
        looped = Waveform(recording.take(places, mode="wrap"), NOISE_RATE)
        return np.resize(looped.resampled(rate), length)


def augmented(speech: Waveform, noise: Noise, random: Generator) -> Waveform:
    """At another speed, with gaps, and at times with noise, a missing band or a telephone's."""
    samples, rate = speech.samples.copy(), speech.sample_rate
    for start in random.integers(len(samples), size=random.poisson(len(samples) / rate)):
        samples[start : start + round(random.uniform(0, GAP_SECONDS) * rate)] = 0
    if random.random() < NOISY_SHARE:
        samples = noise.added_to(Waveform(samples, rate), random.uniform(*SNRS), random).samples

    hertz = np.fft.rfftfreq(len(samples), 1 / rate)
    passes = np.ones(len(hertz), bool)
    if random.random() < MASKED_SHARE:
        centre = 2 ** random.uniform(*np.log2(MASK_CENTRES))
        ratio = 2 ** (random.uniform(0, MASK_OCTAVES) / 2)
        passes &= (hertz < centre / ratio) | (hertz > centre * ratio)
    if random.random() < TELEPHONE_SHARE:
        passes &= (hertz > TELEPHONE_BAND[0]) & (hertz < TELEPHONE_BAND[1])
    return Waveform(_filtered(samples, passes), round(rate * random.choice(SPEEDS)))


def _filtered(samples: Samples, gains: np.ndarray) -> Samples:
    """`gains` are those of the bins of its Fourier transform."""
    return np.fft.irfft(np.fft.rfft(samples) * gains, len(samples)).astype(np.float32)


def _speech_power(speech: Waveform) -> float:
    size = round(FRAME_SECONDS * speech.sample_rate)
    powers = np.add.reduceat(speech.samples**2, np.arange(0, len(speech.samples), size)) / size
    return float(powers[powers >= LOUD_SHARE * powers.max()].mean())
