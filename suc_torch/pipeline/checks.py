"""Stopping a run that could not mean anything, and advising one that could do better."""

import logging
from collections.abc import Sequence

from suc_torch.asr.acoustic import DEFAULT_MODEL, STRONGER_MODEL, AcousticModel
from suc_torch.data.corpus import Corpus
from suc_torch.data.labels import USUAL_OUT_OF_SCOPE_LABEL, check_some_are_known, class_named
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError

log = logging.getLogger(__name__)

# Of a transcript's words. Of spoken digits at 8 kHz, wav2vec2 still gets about half.
MIN_SHARE_HEARD = 0.15
# In percent.
HIGH_WER = 10.0


def check_labels(corpus: Corpus, out_of_scope_label: str | None) -> None:
    if len(corpus.labels) < 2 and not any(row.slots for row in corpus.train):
        raise InputError(
            f"training needs two classes or more, or slots, and has only {corpus.labels}"
        )
    check_some_are_known(corpus.dev, corpus.labels, "dev")
    check_some_are_known(corpus.test, corpus.labels, "test")
    if any(r.slots for r in corpus.test) and not any(r.slots for r in corpus.train + corpus.dev):
        log.warning("warning: test rows have slots, but no training row has any to learn from")
    label = out_of_scope_label
    if label and label != USUAL_OUT_OF_SCOPE_LABEL and not class_named(label, corpus.labels):
        raise InputError(f"out_of_scope_label={label}: no training row has that label")


def check_something_was_said(train: Sequence[Utterance], normalise: Normaliser) -> None:
    spoken = [row for row in train if row.source is not None]
    if any(_has_speech(row, normalise) for row in spoken or train):
        return
    if any(row.audio for row in spoken):
        raise InputError("no training recording has a voice in it; is channel= the caller's?")
    what = "N-best list" if spoken else "text"
    raise InputError(f"there is nothing to learn from: every training {what} is empty")


def check_language_is_heard(
    heard: Sequence[Utterance], model: AcousticModel, normalise: Normaliser
) -> None:
    """A checkpoint does not say which languages it knows, so some transcribed recordings do."""
    found = said = 0
    for row in heard:
        words, guessed = normalise(row.text or "").split(), normalise(row.first_guess).split()
        found, said = found + sum(word in guessed for word in words), said + len(words)
    if found >= MIN_SHARE_HEARD * said:
        return
    finding = f"{model.what} heard only {found} of {said} words of the transcripts"
    if model.may_be_english_only and not model.language.startswith("en"):
        raise InputError(
            f"{finding}, so it does not know language={model.language}. Choose one that does, "
            "such as openai/whisper-base, or train on labels alone with data.columns.text=null"
        )
    log.warning("warning: %s; check language= and acoustic_model=", finding)


def suggest_stronger_model(
    model: AcousticModel, dev: Sequence[Utterance], wer: float | None
) -> None:
    is_default = model.name == DEFAULT_MODEL and model.language.startswith("en")
    if is_default and wer and wer > HIGH_WER and any(row.heard_with is not None for row in dev):
        log.info(
            "The dev WER is %.0f%%. acoustic_model=%s (2.4 GB) makes far fewer word errors",
            wer,
            STRONGER_MODEL,
        )


def _has_speech(row: Utterance, normalise: Normaliser) -> bool:
    if row.has_speech is not None:
        return row.has_speech
    if row.nbest is not None:
        return any(normalise(hypothesis.text) for hypothesis in row.nbest)
    return row.emissions.has_letters() if row.emissions else bool(normalise(row.text or ""))
