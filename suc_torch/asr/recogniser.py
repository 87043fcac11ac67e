"""From an utterance, whatever it brings, to its N-best list."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import groupby
from typing import Literal, Self

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.decoder import Decoder, SearchSettings
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.audio import Audio
from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import Hypothesis, Utterance
from suc_torch.errors import located
from suc_torch.lm.ngram import NgramLM
from suc_torch.progress import in_chunks

log = logging.getLogger(__name__)

# Enough to keep many cores busy, and few enough that memory does not grow with the corpus.
UTTERANCES_AT_ONCE = 256


class DecoderSettings(SearchSettings):
    name: Literal["native", "torchaudio"] = "native"

    def usable(self) -> Self:
        """A saved model must work where Flashlight, which has to be compiled, is missing."""
        if self.name == "native" or find_spec("flashlight"):
            return self
        log.warning(
            "warning: flashlight-text is missing, so decoder=native searches this model's LM"
        )
        return self.model_copy(update={"name": "native"})

    def build(self, lm: NgramLM, alphabet: Alphabet) -> Decoder:
        # Imported here: N-best lists are classified without waiting for these.
        from suc_torch.asr.beam_search import BeamSearch
        from suc_torch.asr.torchaudio_decoder import TorchaudioDecoder

        decoder = BeamSearch if self.name == "native" else TorchaudioDecoder
        return decoder(lm, alphabet, **self.model_dump(exclude={"name"}))


class Recogniser:
    """Runs the stages that an utterance still needs: the acoustic model, then the decoder."""

    def __init__(
        self, acoustic_model: AcousticModel, lm: NgramLM, settings: DecoderSettings
    ) -> None:
        self.acoustic_model = acoustic_model
        self.lm = lm
        self.settings = settings
        self.is_ready = False  # Whether it has loaded all that a recording needs.
        self._decoders: dict[Alphabet, Decoder] = {}

    def __call__(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        """Give each an `nbest`. One with only text gets that text as its one hypothesis."""
        if all(each.nbest is not None for each in utterances):
            return list(utterances)
        chunks = in_chunks(utterances, UTTERANCES_AT_ONCE, "Decoding")
        return [recognised for chunk in chunks for recognised in self._recognise(chunk)]

    def with_lm(self, lm: NgramLM) -> Recogniser:
        return Recogniser(self.acoustic_model, lm, self.settings)

    def decoder(self, alphabet: Alphabet) -> Decoder:
        if alphabet not in self._decoders:
            self._decoders[alphabet] = self.settings.build(self.lm, alphabet)
        return self._decoders[alphabet]

    def _needs_listening(self, utterance: Utterance) -> bool:
        """Also if its emissions came from other adapters."""
        if isinstance(utterance.source, Emissions):
            return utterance.heard_with not in (None, self.acoustic_model.adapters.digest)
        return isinstance(utterance.source, Audio)

    def _recognise(self, utterances: Sequence[Utterance]) -> Iterator[Utterance]:
        recordings = filter(self._needs_listening, utterances)
        transcriptions = self.acoustic_model.transcribe_all(each.waveform() for each in recordings)
        heard = [
            next(transcriptions).added_to(each) if self._needs_listening(each) else each
            for each in utterances
        ]
        loaded = []
        for each in heard:
            if isinstance(each.source, Emissions):
                with located(each.origin):
                    loaded.append(each.source.in_memory())
        decoded = (
            nbest
            for alphabet, group in groupby(loaded, key=lambda each: each.alphabet)
            for nbest in self.decoder(alphabet).decode_all(each.load() for each in group)
        )
        results = zip(loaded, decoded, strict=True)
        for each in heard:
            if each.source is None:
                yield replace(each, nbest=[Hypothesis(each.text or "")])
            elif each.nbest is not None:
                yield each
            else:
                emissions, nbest = next(results)
                has_speech = emissions.has_letters() if each.has_speech is None else each.has_speech
                yield replace(
                    each,
                    nbest=nbest,
                    emissions=None,
                    has_speech=has_speech,
                    greedy_text=emissions.greedy_text(),
                )
