"""The acoustic model: a character-level CTC checkpoint, or Whisper."""

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torchaudio.functional import resample

from suc_torch.asr.ctc import hear_ctc, read_alphabet
from suc_torch.asr.hearing import Hearing
from suc_torch.asr.tones import is_only_tones
from suc_torch.asr.whisper import hear_whisper, whisper_prompt
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.audio import Waveform
from suc_torch.errors import InputError
from suc_torch.precision import halve_weights
from suc_torch.pretrained import Checkpoint, loading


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
        rate, network = self._extractor.sampling_rate, self.network(self._loader, halve_weights)
        # The filter grows with the terms of the ratio: 44,101 Hz would take gigabytes.
        ratio = Fraction(waveform.sample_rate, rate).limit_denominator(1000)
        samples = resample(torch.tensor(waveform.samples), *ratio.as_integer_ratio()).numpy()
        if is_only_tones(waveform):
            samples = np.zeros_like(samples)
        with torch.inference_mode():
            if self.alphabet:
                return hear_ctc(samples, network, self._extractor, self.alphabet)
            with loading(self.what):  # Generation warns of its own defaults.
                return hear_whisper(
                    samples, network, self._extractor, self._tokenizer, self.language
                )

    @cached_property
    def _tokenizer(self) -> Any:
        return self.load("AutoTokenizer")

    @cached_property
    def _extractor(self) -> Any:
        return self.load("AutoFeatureExtractor")

    @property
    def _loader(self) -> str:
        return "AutoModelForCTC" if self.alphabet else "AutoModelForSpeechSeq2Seq"
