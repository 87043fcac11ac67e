"""The model that joint training starts from: an LM and a classifier, each fitted on its own."""

import logging

import torch

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.cache import with_emissions
from suc_torch.asr.recogniser import Recogniser
from suc_torch.asr.torchaudio_decoder import check_torchaudio_decoder
from suc_torch.classifiers.maxent import MaxEntClassifier
from suc_torch.data.audio import Audio
from suc_torch.data.corpus import Corpus
from suc_torch.data.numerals import check_language
from suc_torch.data.synthesis import with_speech
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.lm.ngram import NgramLM
from suc_torch.model.discriminant import Discriminant, initial_weights
from suc_torch.model.model import Model
from suc_torch.training.settings import TrainSettings

log = logging.getLogger(__name__)


def prepare(corpus: Corpus, settings: TrainSettings, device: torch.device) -> tuple[Corpus, Model]:
    """Run the stages before training: speech synthesis, the acoustic model, and the first fits."""
    # Whatever can fail quickly does so before the long stages.
    check_language(settings.language)
    if len(corpus.labels) < 2:
        raise InputError(f"training needs two classes or more, and has only {corpus.labels}")
    lm = NgramLM.from_arpa(settings.lm.arpa, lowercase=True) if settings.lm.arpa else None
    if settings.decoder.name == "torchaudio":
        check_torchaudio_decoder((lm or settings.lm).order, settings.decoder.spelling_cost)
    acoustic_model = AcousticModel(settings.acoustic_model, device=device)
    if any(_needs_listening(utterance, settings.speak) for utterance in corpus.utterances):
        acoustic_model.check()

    if settings.speak:
        corpus = corpus.map(lambda rows: with_speech(rows, settings.cache_dir))
    corpus = corpus.map(lambda rows: with_emissions(rows, acoustic_model, settings.cache_dir))
    return corpus, _initial_model(corpus, acoustic_model, lm, settings).to(device)


def _needs_listening(utterance: Utterance, speak: bool) -> bool:
    return isinstance(utterance.source, Audio) or (speak and utterance.source is None)


def _initial_model(
    corpus: Corpus, acoustic_model: AcousticModel, lm: NgramLM | None, settings: TrainSettings
) -> Model:
    log.info("Fitting the initial models to %d utterances", len(corpus.train))
    alphabets = {each.emissions.alphabet for each in corpus.train if each.emissions}
    letters = {letter for alphabet in alphabets for letter in alphabet.letters}
    normalise = Normaliser(settings.language, "".join(sorted(letters)) or None)
    sentences = [normalise(_best_known_text(utterance)) for utterance in corpus.train]

    lm = lm or NgramLM.estimate(sentences, settings.lm.order)
    labels = corpus.labels
    classifier = MaxEntClassifier.fit(
        sentences, class_numbers(corpus), len(labels), **settings.classifier.model_dump()
    )
    decoder, recipe = settings.decoder, settings.recipe
    weights = initial_weights(recipe.L, recipe.word_score, decoder.spelling_cost or 0.0)
    return Model(
        labels,
        normalise,
        Recogniser(acoustic_model, lm, decoder),
        Discriminant(lm, classifier, weights),
        recipe.decision_rule,
    )


def class_numbers(corpus: Corpus) -> torch.Tensor:
    """The position of each training row's label in `corpus.labels`."""
    numbers: dict[str | None, int] = {label: index for index, label in enumerate(corpus.labels)}
    return torch.tensor([numbers[utterance.label] for utterance in corpus.train])


def _best_known_text(utterance: Utterance) -> str:
    """The transcript, or else the recogniser's best guess."""
    if utterance.text is not None:
        return utterance.text
    if utterance.nbest:
        return utterance.nbest[0].text
    return utterance.emissions.greedy_text() if utterance.emissions else ""
