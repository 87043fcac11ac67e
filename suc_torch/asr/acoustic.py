"""The acoustic model: a CTC checkpoint, or Whisper."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from suc_torch.asr import voice
from suc_torch.asr.adapters import Adapters
from suc_torch.asr.ctc import read_alphabet, transcribe_ctc
from suc_torch.asr.ctc_network import prepare_for_batches
from suc_torch.asr.mms import mms_language
from suc_torch.asr.packing import pack_weights
from suc_torch.asr.pauses import without_pauses
from suc_torch.asr.tones import is_only_tones
from suc_torch.asr.transcription import Transcription
from suc_torch.asr.whisper import is_multilingual, transcribe_whisper, whisper_prompt
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.audio import Samples, Waveform
from suc_torch.errors import InputError
from suc_torch.precision import halve_weights, precision_name
from suc_torch.pretrained import Checkpoint, quietly

SECONDS_AT_ONCE = 480
DEFAULT_MODEL = "facebook/wav2vec2-base-960h"
STRONGER_MODEL = "nvidia/parakeet-ctc-0.6b"


class Speech(NamedTuple):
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
        self.adapters = Adapters()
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

    def with_adapters(self, adapters: Adapters) -> Self:
        """A model with a network of its own, which is yet to be loaded."""
        model = copy(self)
        model.adapters = adapters
        return model

    @cached_property
    def alphabet(self) -> Alphabet | None:
        """None for Whisper, which gives words."""
        if self.config.model_type == "whisper":
            return None
        width = (
            len(self._tokenizer.vocab[self._mms_language])
            if self._mms_language
            else self.config.vocab_size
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
        language = self._mms_language if self.alphabet else self.language
        precision, detector = precision_name(self.device), voice.detector_version()
        return f"{language} {precision} {detector} {self.adapters.digest}"

    def check(self) -> None:
        """Fail now, if the checkpoint is of no use."""
        if self.refusal:
            raise InputError(self.refusal)
        if self.alphabet is None:
            whisper_prompt(self._tokenizer, self.config, self.language)
        _ = self.extractor

    def tokens_of(self, text: str) -> list[int] | None:
        """As a CTC model was trained to spell it, with each word ended. None if it cannot."""
        alphabet = self.alphabet
        if alphabet is None or not set(alphabet.letters + " ").issuperset(text):
            return None
        if alphabet.has_pieces:
            return self._tokenizer(text, add_special_tokens=False).input_ids
        words = ((*(alphabet.spell(word) or ()), alphabet.delimiter) for word in text.split())
        return list(chain.from_iterable(words))

    def network_to_adapt(self) -> Any:
        """A CTC network of its own, whose linear layers are still PyTorch's."""
        model = self.with_adapters(Adapters())
        return model.network("AutoModelForCTC", model._prepare_ctc)

    def __call__(self, waveform: Waveform) -> Transcription:
        return next(self.transcribe_all([waveform]))

    def transcribe_all(self, waveforms: Iterable[Waveform]) -> Iterator[Transcription]:
        """Faster than one at a time. The waveforms are taken a few minutes' worth at a time."""
        group: list[Speech] = []
        for waveform in waveforms:
            group.append(self.speech_in(waveform))
            length = sum(len(each.samples) for each in group)
            if length >= SECONDS_AT_ONCE * self.extractor.sampling_rate:
                yield from self._transcribe(group)
                group = []
        if group:
            yield from self._transcribe(group)

    def speech_in(self, waveform: Waveform) -> Speech:
        if self.refusal:
            raise InputError(self.refusal)
        if not waveform.samples.any() or is_only_tones(waveform):
            waveform = Waveform(np.zeros(voice.FRAME, np.float32), voice.RATE)
        samples = waveform.resampled(voice.RATE)
        probabilities = voice.voice_probabilities(samples)
        speech = Waveform(without_pauses(samples, probabilities), voice.RATE)
        return Speech(speech.resampled(self.extractor.sampling_rate), float(probabilities.max()))

    def _transcribe(self, group: list[Speech]) -> Iterator[Transcription]:
        transcriptions = self._run_network([each.samples for each in group])
        for speech, transcription in zip(group, transcriptions, strict=True):
            yield transcription._replace(voice=speech.voice, heard_with=self.adapters.digest)

    def _run_network(self, recordings: list[Samples]) -> Iterator[Transcription]:
        if self.alphabet:
            network = self.network("AutoModelForCTC", self._prepare_for_inference)
            yield from transcribe_ctc(recordings, network, self.extractor, self.alphabet)
            return
        network = self.network("AutoModelForSpeechSeq2Seq", halve_weights)
        for samples in recordings:
            with torch.inference_mode(), quietly():  # Generation warns of its own defaults.
                transcription = transcribe_whisper(
                    samples, network, self.extractor, self._tokenizer, self.language
                )
            yield transcription

    def _prepare_ctc(self, network: Any) -> None:
        if self._mms_language:
            self.fetch(partial(network.load_adapter, self._mms_language))
        self.adapters.merge_into(network)
        prepare_for_batches(network)
        halve_weights(network)

    def _prepare_for_inference(self, network: Any) -> None:
        self._prepare_ctc(network)
        pack_weights(network)

    @cached_property
    def _mms_language(self) -> str | None:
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
        if self._mms_language:
            return self.load("AutoTokenizer", target_lang=self._mms_language)
        return self._default_tokenizer

    @cached_property
    def extractor(self) -> Any:
        return self.load("AutoFeatureExtractor")
