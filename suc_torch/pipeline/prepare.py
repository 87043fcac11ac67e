"""Stage 1. All that a run takes from outside: checked first, then spoken and transcribed."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.cache import transcribe_all
from suc_torch.asr.torchaudio_decoder import check_torchaudio_decoder
from suc_torch.data.audio import Audio
from suc_torch.data.augmentation import Noise
from suc_torch.data.corpus import Corpus, sample
from suc_torch.data.numerals import check_language
from suc_torch.data.overlap import without_sentences_of
from suc_torch.data.synthesis import HELD_OUT_VOICES, USUAL_SOUND, VOICES, Sound, with_speech
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.data.value_lists import ValueLists
from suc_torch.errors import InputError
from suc_torch.lm.embedder import SentenceEmbedder
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.whole_sentence.features import SentenceFeatures
from suc_torch.pipeline.checks import (
    check_labels,
    check_language_is_heard,
    check_something_was_said,
)
from suc_torch.pipeline.given import Given
from suc_torch.pipeline.settings import EncoderSettings, MaxEntSettings, TrainSettings
from suc_torch.pipeline.users_scorers import users_scorers
from suc_torch.progress import track
from suc_torch.scorers.encoder import encoder_checkpoint
from suc_torch.sharing import gathered, shared
from suc_torch.slots.examples import read_examples
from suc_torch.slots.values import SlotValues

TRIAL_RECORDINGS = 50


class Inputs(NamedTuple):
    """`lm` and `extra_text` are those of the settings `lm.arpa` and `lm.text`. See `Given`."""

    corpus: Corpus
    acoustic_model: AcousticModel
    lm: NgramLM | None
    extra_text: list[str]
    sentence_features: SentenceFeatures
    embedder: SentenceEmbedder | None
    value_lists: ValueLists
    surplus: list[Utterance]
    surplus_size: int


def prepare(given: Given, settings: TrainSettings, device: torch.device) -> Inputs:
    corpus, value_lists, _, surplus, _ = given
    if settings.speak is None:
        settings = settings.model_copy(
            update={"speak": all(u.source is None for u in corpus.train)}
        )
    # Whatever can fail quickly does so before the long stages.
    _check_settings(corpus, settings)
    normalise, (lm, lines) = Normaliser(settings.language), settings.lm.read()
    extra_text = without_sentences_of({"dev": corpus.dev, "test": corpus.test}, lines, normalise)
    features = SentenceFeatures(settings.features, settings.language, cache_dir=settings.cache_dir)
    features.to(device)
    features.check()
    embedder = None
    if settings.embedding and settings.recipe.experts:
        embedder = SentenceEmbedder.named(settings.embedding, settings.language)
        embedder.to(device)
    if settings.decoder.name == "torchaudio":
        check_torchaudio_decoder((lm or settings.lm).order, settings.decoder.spelling_cost)
    acoustic_model = AcousticModel(settings.acoustic_model, language=settings.language)
    acoustic_model.to(device)
    if settings.recipe.acoustic_step:
        _check_adaptable(corpus, acoustic_model, settings)
    if any(_needs_listening(utterance, settings.speak) for utterance in corpus.utterances):
        read_examples(corpus.train + corpus.dev, SlotValues.listed(value_lists, normalise))
        acoustic_model.check()
        transcribed = [row for row in corpus.train if isinstance(row.source, Audio) and row.text]
        trial = _transcribed(sample(transcribed, TRIAL_RECORDINGS), acoustic_model, settings)
        check_language_is_heard(trial, acoustic_model, normalise)
        held_out = _sound(
            settings, HELD_OUT_VOICES if settings.synthesis.held_out_voice else VOICES
        )
        corpus = Corpus(
            _transcribed(corpus.train, acoustic_model, settings, _sound(settings, VOICES)),
            _transcribed(corpus.dev, acoustic_model, settings, held_out),
            _transcribed(corpus.test, acoustic_model, settings, held_out),
        )
        surplus = _speak_and_transcribe(acoustic_model, settings, _sound(settings, VOICES), surplus)
    check_something_was_said(corpus.train, normalise)
    return Inputs(
        corpus,
        acoustic_model,
        lm,
        extra_text,
        features,
        embedder,
        value_lists,
        surplus,
        given.surplus_size,
    )


def data_digest(given: Given, settings: TrainSettings) -> str:
    """Changes whenever a row, or a file that the run reads, does."""
    corpus, digest = given.corpus, hashlib.sha256()
    for path in (settings.lm.arpa, settings.lm.text):
        digest.update(path.read_bytes() if path and path.is_file() else b"")
    digest.update(Noise.read(settings.recipe.noise).digest())
    digest.update(repr(given.value_lists).encode())
    digest.update(repr([len(split) for split in corpus]).encode())
    for row in track(corpus.utterances, "Fingerprinting the data"):
        # The id decides the sound of synthetic speech, and the speaker decides the folds.
        name = row.id if row.source is None else None
        fields = name, row.label, row.text, row.context, row.speaker, row.synthetic, row.nbest
        digest.update(repr((*fields, row.slots, row.fingerprint())).encode())
    return digest.hexdigest()


def _sound(settings: TrainSettings, voices: tuple[str, ...]) -> Sound:
    return Sound(voices, settings.synthesis.snr)


def _transcribed(
    rows: list[Utterance], model: AcousticModel, settings: TrainSettings, sound: Sound = USUAL_SOUND
) -> list[Utterance]:
    heard = shared(partial(_speak_and_transcribe, model, settings, sound), rows)
    cached = (each.emissions.source for each in heard if each.emissions)
    if not all(gathered(all(path.exists() for path in cached if isinstance(path, Path)))):
        raise InputError(f"every node must see cache_dir={settings.cache_dir}; choose a shared one")
    return heard


def _speak_and_transcribe(
    model: AcousticModel, settings: TrainSettings, sound: Sound, rows: Sequence[Utterance]
) -> list[Utterance]:
    spoken = with_speech(rows, settings.cache_dir, sound) if settings.speak else rows
    # What the sound's scorer learnt of two synthetic voices would mislead it on real callers.
    return [
        replace(heard, states=None) if row.source is None else heard
        for row, heard in zip(rows, transcribe_all(spoken, model, settings.cache_dir), strict=True)
    ]


def _check_settings(corpus: Corpus, settings: TrainSettings) -> None:
    check_language(settings.language)
    check_labels(corpus, settings.out_of_scope_label)
    if settings.speak and not settings.language.startswith("en"):
        raise InputError("synthetic speech is in English only; set data.speak=false")
    if settings.recipe.alternate and not isinstance(settings.classifier, MaxEntSettings):
        raise InputError("the paper's recipe refines a fitted classifier: use classifier=maxent")
    users_scorers(settings.scorers)
    if isinstance(settings.classifier, EncoderSettings):
        encoder_checkpoint(settings.classifier.pretrained).load("AutoTokenizer")


def _check_adaptable(corpus: Corpus, model: AcousticModel, settings: TrainSettings) -> None:
    if not any(_needs_listening(utterance, settings.speak) for utterance in corpus.train):
        raise InputError("recipe=adapt trains the acoustic model, so it needs recordings")
    if model.alphabet is None:
        raise InputError(f"recipe=adapt needs a CTC model, and {model.what} is a Whisper")


def _needs_listening(utterance: Utterance, speak: bool | None) -> bool:
    return isinstance(utterance.source, Audio) or (bool(speak) and utterance.source is None)
