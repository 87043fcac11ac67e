"""The acoustic model: a character-level CTC checkpoint, or Whisper."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import torch

from suc_torch.asr import voice
from suc_torch.asr.ctc import Samples, hear_ctc, prepare_ctc, read_alphabet
from suc_torch.asr.hearing import Hearing
from suc_torch.asr.tones import is_only_tones
from suc_torch.asr.whisper import hear_whisper, whisper_prompt
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.audio import Waveform
from suc_torch.errors import InputError
from suc_torch.precision import halve_weights
from suc_torch.pretrained import Checkpoint, loading

SECONDS_AT_ONCE = 480


class AcousticModel(Checkpoint):
    """Hears waveforms. `language` is what Whisper is to expect."""

    def __init__(self, name: str, revision: str | None = None, language: str = "en") -> None:
        super().__init__("acoustic_model", name, revision)
        self.language = language

    @cached_property
    def alphabet(self) -> Alphabet | None:
        """None for Whisper, which gives words."""
        config = self.load("AutoConfig")
        if config.model_type == "whisper":
            return None
        if (alphabet := read_alphabet(self._tokenizer, config)) is None:
            raise InputError(f"{self.what} is neither a character-level CTC model nor Whisper")
        return alphabet

    def check(self) -> None:
        """Fail now, if the checkpoint is of no use."""
        if self.alphabet is None:
            whisper_prompt(self.load("GenerationConfig"), self.language)
        _ = self._extractor

    def __call__(self, waveform: Waveform) -> Hearing:
        return next(self.hear_all([waveform]))

    def hear_all(self, waveforms: Iterable[Waveform]) -> Iterator[Hearing]:
        """Faster than one at a time. The waveforms are taken a few minutes' worth at a time."""
        group: list[Samples] = []
        for waveform in waveforms:
            group.append(self._samples(waveform))
            if sum(map(len, group)) >= SECONDS_AT_ONCE * self._extractor.sampling_rate:
                yield from self._hear(group)
                group = []
        if group:
            yield from self._hear(group)

    def _samples(self, waveform: Waveform) -> Samples:
        samples = _resampled(waveform, self._extractor.sampling_rate)
        return np.zeros_like(samples) if is_only_tones(waveform) else samples

    def _hear(self, recordings: list[Samples]) -> Iterator[Hearing]:
        for samples, hearing in zip(recordings, self._run_network(recordings), strict=True):
            sound = _resampled(Waveform(samples, self._extractor.sampling_rate), voice.RATE)
            yield hearing._replace(has_voice=voice.has_voice(sound))

    def _run_network(self, recordings: list[Samples]) -> Iterator[Hearing]:
        if self.alphabet:
            network = self.network("AutoModelForCTC", prepare_ctc)
            yield from hear_ctc(recordings, network, self._extractor, self.alphabet)
            return
        network = self.network("AutoModelForSpeechSeq2Seq", halve_weights)
        for samples in recordings:
            with (
                torch.inference_mode(),
                loading(self.what),
            ):  # Generation warns of its own defaults.
                hearing = hear_whisper(
                    samples, network, self._extractor, self._tokenizer, self.language
                )
            yield hearing

    @cached_property
    def _tokenizer(self) -> Any:
        return self.load("AutoTokenizer")

    @cached_property
    def _extractor(self) -> Any:
        return self.load("AutoFeatureExtractor")


def _resampled(waveform: Waveform, rate: int) -> Samples:
    from torchaudio.functional import resample  # Slow to import, and lists do not need it.

    # The filter grows with the terms of the ratio: 44,101 Hz would take gigabytes.
    ratio = Fraction(waveform.sample_rate, rate).limit_denominator(1000)
    return resample(torch.tensor(waveform.samples), *ratio.as_integer_ratio()).numpy()
