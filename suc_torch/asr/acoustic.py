"""The acoustic model: a CTC checkpoint, or Whisper."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from suc_torch.asr import voice
from suc_torch.asr.ctc import Samples, prepare_ctc, read_alphabet, transcribe_ctc
from suc_torch.asr.mms import mms_language
from suc_torch.asr.pauses import without_pauses
from suc_torch.asr.tones import is_only_tones
from suc_torch.asr.transcription import Transcription
from suc_torch.asr.whisper import is_multilingual, transcribe_whisper, whisper_prompt
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.audio import Waveform
from suc_torch.errors import InputError
from suc_torch.precision import halve_weights, precision_name
from suc_torch.pretrained import Checkpoint, quietly

SECONDS_AT_ONCE = 480
DEFAULT_MODEL = "facebook/wav2vec2-base-960h"


class _Speech(NamedTuple):
    """A recording without its pauses, at the network's rate, and its `Transcription.voice`."""

    samples: Samples
    voice: float


class AcousticModel(Checkpoint):
    """Hears waveforms.

    Args:
        language: What Whisper is to expect, or whose adapter an MMS checkpoint is to load.
        adapts: False keeps an MMS checkpoint's default adapter, whatever the language.
    """

    def __init__(
        self, name: str, revision: str | None = None, language: str = "en", adapts: bool = True
    ) -> None:
        super().__init__("acoustic_model", name, revision)
        self.language, self.adapts = language, adapts
        self.refusal: str | None = None

    @classmethod
    def saved(cls, name: str, revision: str | None, language: str, adapts: bool) -> Self:
        """That of a trained model, which has no revision unless it learnt from recordings."""
        model = cls(name, revision, language, adapts)
        if revision is None and name == DEFAULT_MODEL and not language.startswith("en"):
            model.refusal = (
                f"the model is for language={language}, and its acoustic model knows only English; "
                "give it text or N-best lists, or train with acoustic_model=openai/whisper-base"
            )
        return model

    @cached_property
    def alphabet(self) -> Alphabet | None:
        """None for Whisper, which gives words."""
        if self.config.model_type == "whisper":
            return None
        width = (
            len(self._tokenizer.vocab[self._adapter]) if self._adapter else self.config.vocab_size
        )
        if (alphabet := read_alphabet(self._tokenizer, self.config, width)) is None:
            raise InputError(f"{self.what} is neither a CTC model nor Whisper")
        return alphabet

    @property
    def may_be_english_only(self) -> bool:
        """A few other languages need no more letters than English does."""
        if self.alphabet is None:
            return not is_multilingual(self.config)
        return self.alphabet.letters.isascii()

    @property
    def conditions(self) -> str:
        """All that its output depends on, besides the revision and the recording."""
        language = self._adapter if self.alphabet else self.language
        return f"{language} {precision_name(self.device)} {voice.detector_version()}"

    def check(self) -> None:
        """Fail now, if the checkpoint is of no use."""
        if self.refusal:
            raise InputError(self.refusal)
        if self.alphabet is None:
            whisper_prompt(self._tokenizer, self.config, self.language)
        _ = self._extractor

    def __call__(self, waveform: Waveform) -> Transcription:
        return next(self.transcribe_all([waveform]))

    def transcribe_all(self, waveforms: Iterable[Waveform]) -> Iterator[Transcription]:
        """Faster than one at a time. The waveforms are taken a few minutes' worth at a time."""
        group: list[_Speech] = []
        for waveform in waveforms:
            group.append(self._speech(waveform))
            length = sum(len(each.samples) for each in group)
            if length >= SECONDS_AT_ONCE * self._extractor.sampling_rate:
                yield from self._transcribe(group)
                group = []
        if group:
            yield from self._transcribe(group)

    def _speech(self, waveform: Waveform) -> _Speech:
        if self.refusal:
            raise InputError(self.refusal)
        if not waveform.samples.any() or is_only_tones(waveform):
            waveform = Waveform(np.zeros(voice.FRAME, np.float32), voice.RATE)
        samples = _resampled(waveform, voice.RATE)
        probabilities = voice.voice_probabilities(samples)
        speech = Waveform(without_pauses(samples, probabilities), voice.RATE)
        return _Speech(
            _resampled(speech, self._extractor.sampling_rate), float(probabilities.max())
        )

    def _transcribe(self, group: list[_Speech]) -> Iterator[Transcription]:
        transcriptions = self._run_network([each.samples for each in group])
        for speech, transcription in zip(group, transcriptions, strict=True):
            yield transcription._replace(voice=speech.voice)

    def _run_network(self, recordings: list[Samples]) -> Iterator[Transcription]:
        if self.alphabet:
            network = self.network("AutoModelForCTC", self._prepare_ctc)
            yield from transcribe_ctc(recordings, network, self._extractor, self.alphabet)
            return
        network = self.network("AutoModelForSpeechSeq2Seq", halve_weights)
        for samples in recordings:
            with torch.inference_mode(), quietly():  # Generation warns of its own defaults.
                transcription = transcribe_whisper(
                    samples, network, self._extractor, self._tokenizer, self.language
                )
            yield transcription

    def _prepare_ctc(self, network: Any) -> None:
        if self._adapter:
            self.fetch(partial(network.load_adapter, self._adapter))
        prepare_ctc(network)

    @cached_property
    def _adapter(self) -> str | None:
        """An MMS checkpoint has an adapter and a vocabulary for each of its languages."""
        tokenizer = self._default_tokenizer
        if not (self.adapts and getattr(tokenizer, "target_lang", None)):
            return None
        if len(tokenizer.vocab) == 1:  # A fine-tune, whose weights are those of its one language.
            return None
        return mms_language(self.language, list(tokenizer.vocab), self.what)

    @cached_property
    def _default_tokenizer(self) -> Any:
        return self.load("AutoTokenizer")

    @cached_property
    def _tokenizer(self) -> Any:
        if self._adapter:
            return self.load("AutoTokenizer", target_lang=self._adapter)
        return self._default_tokenizer

    @cached_property
    def _extractor(self) -> Any:
        return self.load("AutoFeatureExtractor")


def _resampled(waveform: Waveform, rate: int) -> Samples:
    if waveform.sample_rate == rate:
        return waveform.samples
    from torchaudio.functional import resample  # Slow to import, and lists do not need it.

    # The filter grows with the terms of the ratio: 44,101 Hz would take gigabytes.
    ratio = Fraction(waveform.sample_rate, rate).limit_denominator(1000)
    return resample(torch.tensor(waveform.samples), *ratio.as_integer_ratio()).numpy()
