"""The acoustic model: a character-level CTC checkpoint, or Whisper."""

import hashlib
from fractions import Fraction
from functools import cached_property
from pathlib import Path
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
from suc_torch.pretrained import loading

CHECKPOINT_SUFFIXES = (".json", ".safetensors", ".bin")


class AcousticModel:
    """Hears waveforms. Nothing is loaded until it is needed.

    Args:
        name: A Hugging Face name, or a folder.
        revision: What the checkpoint's `revision` must be; by default, the newest.
        language: What Whisper is to expect.
    """

    def __init__(self, name: str, revision: str | None = None, language: str = "en") -> None:
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        self.pinned_revision = revision
        self.language = language
        self.device = torch.device("cpu")

    @cached_property
    def revision(self) -> str:
        """The commit on the hub, or a digest of the folder's contents. Asking for it pins it."""
        if not Path(self.name).is_dir():
            self.pinned_revision = self.pinned_revision or self._newest_commit()
            return self.pinned_revision
        digest = hashlib.sha256()
        for path in sorted(Path(self.name).iterdir()):
            if path.suffix in CHECKPOINT_SUFFIXES:
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        if self.pinned_revision not in (None, digest.hexdigest()):
            raise InputError(f"{self.name}: this acoustic model has changed since training")
        self.pinned_revision = digest.hexdigest()
        return self.pinned_revision

    @cached_property
    def alphabet(self) -> Alphabet | None:
        """None for Whisper, which gives words."""
        config = self._load("AutoConfig")
        if config.model_type == "whisper":
            return None
        if (alphabet := read_alphabet(self._tokenizer, config)) is None:
            raise InputError(
                f"acoustic_model={self.name} is neither a character-level CTC model nor Whisper"
            )
        return alphabet

    def check(self) -> None:
        """Fail now, if the checkpoint is of no use."""
        if self.alphabet is None:
            whisper_prompt(self._load("GenerationConfig"), self.language)
        _ = self._extractor

    def to(self, device: str | torch.device) -> None:
        if torch.device(device) != self.device:
            self.device = torch.device(device)
            vars(self).pop("_network", None)

    def __call__(self, waveform: Waveform) -> Hearing:
        rate, network = self._extractor.sampling_rate, self._network
        # The filter grows with the terms of the ratio: 44,101 Hz would take gigabytes.
        ratio = Fraction(waveform.sample_rate, rate).limit_denominator(1000)
        samples = resample(torch.tensor(waveform.samples), *ratio.as_integer_ratio()).numpy()
        if is_only_tones(waveform):
            samples = np.zeros_like(samples)
        with torch.inference_mode():
            if self.alphabet:
                return hear_ctc(samples, network, self._extractor, self.alphabet)
            with loading(f"acoustic_model={self.name}"):  # Generation warns of its own defaults.
                return hear_whisper(
                    samples, network, self._extractor, self._tokenizer, self.language
                )

    @cached_property
    def _tokenizer(self) -> Any:
        return self._load("AutoTokenizer")

    @cached_property
    def _extractor(self) -> Any:
        return self._load("AutoFeatureExtractor")

    @cached_property
    def _network(self) -> Any:
        loader = "AutoModelForCTC" if self.alphabet else "AutoModelForSpeechSeq2Seq"
        network = self._load(loader, dtype=torch.float32).to(self.device).eval()
        halve_weights(network, self.device)
        return network

    def _load(self, loader: str, **options: Any) -> Any:
        revision = self.revision
        with loading(f"acoustic_model={self.name}") as transformers:
            return getattr(transformers, loader).from_pretrained(
                self.name, revision=revision, trust_remote_code=False, **options
            )

    def _newest_commit(self) -> str:
        with loading(f"acoustic_model={self.name}") as transformers:
            # The hub's cache keeps each commit's files in a folder named after it.
            return Path(transformers.utils.cached_file(self.name, "config.json")).parent.name
