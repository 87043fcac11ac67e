"""The model that joint training starts from."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from suc_torch.asr.recogniser import Recogniser
from suc_torch.classifiers.base import Classifier
from suc_torch.classifiers.encoder import EncoderClassifier
from suc_torch.classifiers.maxent import MaxEntClassifier
from suc_torch.classifiers.network import NgramNetwork
from suc_torch.data.corpus import Corpus, speaker_folds
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import Indices
from suc_torch.model.discriminant import Discriminant, initial_weights
from suc_torch.model.experts import ListFeatures
from suc_torch.model.fusion import UNSEEN
from suc_torch.model.lists import CleanList, clean
from suc_torch.model.model import Model
from suc_torch.model.scores import ScoreReader
from suc_torch.sharing import shared
from suc_torch.training.examples import Examples
from suc_torch.training.experts import list_features
from suc_torch.training.folds import Fold, decode_folds, held_out_lms
from suc_torch.training.inputs import Inputs
from suc_torch.training.settings import MaxEntSettings, NetworkSettings, TrainSettings
from suc_torch.training.tuning import tune_decoder
from suc_torch.training.validation import TunedExperts, tune_experts

log = logging.getLogger(__name__)

# D divides the acoustic score by the decoder's LM weight, which may be 0.
MIN_LM_SCALE = 0.1


class Start(NamedTuple):
    """An untrained model, the first lists of training and dev, and how its experts were tuned."""

    model: Model
    folds: list[Fold]
    train: Examples
    dev: Examples
    recognised_dev: list[Utterance]
    experts: TunedExperts


def make_start(inputs: Inputs, settings: TrainSettings) -> Start:
    corpus, recipe, labels = inputs.corpus, settings.recipe, inputs.corpus.labels
    log.info("Fitting the initial models to %d utterances", len(corpus.train))
    normalise = _normaliser(corpus, settings.language)
    sentences = [normalise(_best_known_text(utterance)) for utterance in corpus.train]
    parts = speaker_folds(corpus.train, recipe.folds, settings.seed)
    lm, folds = _language_models(inputs, sentences, parts, normalise, settings.lm.order)
    decoder = tune_decoder(settings.decoder, inputs.acoustic_model, lm, corpus.dev, normalise)
    recogniser = Recogniser(inputs.acoustic_model, lm, decoder)
    spoken = (each.nbest for each in corpus.train + corpus.dev if each.source is not None)
    score_reader = ScoreReader.of(spoken, fixed_scale=recipe.L is not None)
    read_scores = partial(score_reader, decoder=decoder)

    def cleaned(recognised: Sequence[Utterance]) -> list[CleanList]:
        return [clean(each, normalise, read_scores, recipe.hypotheses) for each in recognised]

    decode = partial(decode_folds, recogniser, cleaned, corpus.train, folds, None)
    lists = shared(decode, range(len(corpus.train)))
    train = _examples(corpus.train, lists, labels, normalise)
    recognised_dev = shared(recogniser, corpus.dev)
    dev = _examples(corpus.dev, cleaned(recognised_dev), labels, normalise)
    features, experts = list_features(train), TunedExperts.none(len(labels))
    if recipe.experts:
        experts = tune_experts(train, dev, features, parts, len(labels))

    if recipe.L is None:  # Weigh the terms as the recogniser did.
        sharpness = experts.list_expert.features.sharpness if experts.list_expert else 1.0
        scales = (max(decoder.lm_weight, MIN_LM_SCALE), decoder.word_score, sharpness)
    else:
        scales = (recipe.L, 0.0, 1.0)
    weights = initial_weights(*scales, spelling_cost=decoder.spelling_cost or 0.0)
    classifier = _classifier(inputs, settings, sentences, train, features)
    discriminant = Discriminant(lm, classifier, weights, inputs.sentence_features)
    discriminant.standardise_features(train.lists)
    model = Model(
        labels,
        normalise,
        recogniser,
        discriminant,
        score_reader,
        recipe.decision_rule,
        recipe.hypotheses,
        experts.list_expert,
        experts.acoustic_expert,
    )
    return Start(model, folds, train, dev, recognised_dev, experts)


def _normaliser(corpus: Corpus, language: str) -> Normaliser:
    alphabets = {each.emissions.alphabet for each in corpus.train if each.emissions}
    letters = {letter for alphabet in alphabets for letter in alphabet.letters}
    return Normaliser(language, "".join(sorted(letters)) or None)


def _best_known_text(utterance: Utterance) -> str:
    """The transcript, or else the recogniser's best guess."""
    return utterance.first_guess if utterance.text is None else utterance.text


def _language_models(
    inputs: Inputs, sentences: list[str], parts: list[Indices], normalise: Normaliser, order: int
) -> tuple[NgramLM, list[Fold]]:
    extra = list(map(normalise, inputs.extra_text))
    lm = inputs.lm or NgramLM.estimate(sentences + extra, order)
    has_speech = any(each.source is not None for each in inputs.corpus.train)
    if has_speech and len(parts) > 1 and not inputs.lm:
        return lm, list(held_out_lms(sentences, extra, parts, order))
    return lm, [Fold(np.arange(len(sentences)), lm.copy())]


def _examples(
    utterances: Sequence[Utterance],
    lists: list[CleanList],
    labels: list[str],
    normalise: Normaliser,
) -> Examples:
    numbers: dict[str | None, int] = {label: number for number, label in enumerate(labels)}
    return Examples(
        lists,
        np.array([numbers.get(each.label, UNSEEN) for each in utterances], np.int64),
        [
            normalise(each.text) if each.text and each.source is not None else None
            for each in utterances
        ],
    )


def _classifier(
    inputs: Inputs,
    settings: TrainSettings,
    sentences: list[str],
    train: Examples,
    features: ListFeatures,
) -> Classifier:
    choice, classes = settings.classifier, len(inputs.corpus.labels)
    # Loading a network draws random numbers, and whether one was loaded depends on the caches.
    torch.manual_seed(settings.seed)
    if isinstance(choice, MaxEntSettings):
        labels = torch.from_numpy(train.labels)
        return MaxEntClassifier.fit(sentences, labels, classes, choice.order, choice.variance)
    if isinstance(choice, NetworkSettings):
        return NgramNetwork(classes, choice.width, features.prompt, features.speech)
    return EncoderClassifier.pretrained(choice.pretrained, classes, choice.width, features.prompt)
