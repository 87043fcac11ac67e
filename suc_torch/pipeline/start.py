"""Stage 2. The model that joint training starts from: each scorer, fitted alone."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from suc_torch.asr.recogniser import UTTERANCES_AT_ONCE, Recogniser
from suc_torch.data.bags import Indices
from suc_torch.data.corpus import Corpus, speaker_folds
from suc_torch.data.labels import class_named, in_words
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.lm.embedder import SentenceEmbedder
from suc_torch.lm.ngram import NgramLM
from suc_torch.model.discriminant import Discriminant
from suc_torch.model.model import Model
from suc_torch.nbest.lists import NBestList, NBestLists, prepare_list
from suc_torch.nbest.scores import ScoreReader
from suc_torch.pipeline.decoder_tuning import tune_decoder
from suc_torch.pipeline.held_out import Fitted, HeldOut, fit_scorers
from suc_torch.pipeline.language_models import language_models
from suc_torch.pipeline.prepare import Inputs
from suc_torch.pipeline.scorer_choice import class_scorers, tune_sharpness
from suc_torch.pipeline.settings import TrainSettings
from suc_torch.pipeline.slot_data import SlotData
from suc_torch.pipeline.weights import (
    Weights,
    acoustic_scale,
    ranking_weights,
    scorer_weights,
    trusted_rows,
)
from suc_torch.progress import in_chunks
from suc_torch.scorers.embedding import embedded_texts
from suc_torch.scorers.examples import UNSEEN, Examples, Surplus
from suc_torch.scorers.language_model import LanguageModelScorer
from suc_torch.scorers.measurements import RecogniserScorer, SpellingScorer, WordCountScorer
from suc_torch.scorers.scorer import Scorer
from suc_torch.scorers.whole_sentence import WholeSentenceScorer
from suc_torch.sharing import shared
from suc_torch.slots.targets import SlotTarget
from suc_torch.training.datamodule import Rows
from suc_torch.training.folds import decode_held_out

log = logging.getLogger(__name__)

# A smaller dev set adds too little to be worth fitting the scorers again.
MIN_DEV_SHARE = 0.025


class Start(NamedTuple):
    """A model that has not been trained jointly, and what the later stages need.

    Attributes:
        utterances: Those of `held_out.examples`: the training set, and then dev.
        lms: For each training row, an LM that has not seen its transcript.
        trusted: Which of `held_out.rows` may calibrate the model.
        learnt_from: The rows that the scorers were fitted to.
        slot_targets: For each of `utterances`, once the model has slots.
    """

    model: Model
    utterances: list[Utterance]
    lms: list[NgramLM]
    held_out: HeldOut
    fitted: Fitted
    trusted: NDArray[np.bool_]
    learnt_from: Examples
    slot_data: SlotData | None
    slot_targets: list[SlotTarget | None] | None = None

    def rows(self, places: NDArray[np.bool_]) -> Rows:
        """Some of `held_out.rows`."""
        corrections = {name: each[places] for name, each in self.fitted.corrections.items()}
        return self.take(self.held_out.rows[places])._replace(corrections=corrections)

    def take(self, rows: Indices) -> Rows:
        """Some of `utterances`, as the model itself scores them."""
        targets = self.slot_targets and [self.slot_targets[row] for row in rows]
        utterances = [self.utterances[row] for row in rows]
        return Rows(utterances, self.held_out.examples.take(rows), {}, targets)


def make_start(inputs: Inputs, settings: TrainSettings, device: torch.device) -> Start:
    corpus, recipe = inputs.corpus, settings.recipe
    log.info("Fitting the initial models to %d utterances", len(corpus.train))
    normalise = _normaliser(corpus, settings.language)
    folds = speaker_folds(corpus.train, recipe.folds, settings.seed)
    slot_data = SlotData.of(corpus.train + corpus.dev, inputs.value_lists, normalise)
    lm, lms = language_models(inputs, slot_data, folds, normalise, settings.lm.order)
    untuned = settings.decoder.for_slots(inputs.acoustic_model) if slot_data else settings.decoder
    decoder = tune_decoder(untuned, inputs.acoustic_model, lm, corpus.dev, normalise)
    recogniser = Recogniser(inputs.acoustic_model, lm, decoder)
    spoken = (each.nbest for each in corpus.train + corpus.dev if each.source is not None)
    score_reader = ScoreReader.of(spoken, fixed_scale=recipe.L is not None)

    def prepare_lists(recognised: Sequence[Utterance]) -> NBestLists:
        read = partial(score_reader, decoder=decoder.text_score)
        return NBestLists(
            prepare_list(each, normalise, read, recipe.hypotheses) for each in recognised
        )

    decode = partial(decode_held_out, recogniser, prepare_lists)
    train_lists = shared(decode, list(zip(corpus.train, lms, strict=True)))
    dev_lists = prepare_lists(shared(recogniser, corpus.dev))
    train = _examples(corpus.train, train_lists, corpus.labels, normalise)
    dev = _examples(corpus.dev, dev_lists, corpus.labels, normalise)
    held_out = HeldOut.of(train, dev, folds)

    sharpness = tune_sharpness(held_out) if recipe.experts else 1.0
    scales = (acoustic_scale(decoder, recipe.L), sharpness, 1.0)
    # A fold's LM has not seen the surplus's transcripts.
    surplus = _surplus(inputs, recogniser.with_lm(lms[0]), prepare_lists)
    examples = replace(held_out.examples, scales=scales, device=device, surplus=surplus)
    held_out = replace(held_out, examples=examples)
    if inputs.embedder:
        _store_embeddings(inputs.embedder, held_out.examples, sharpness, settings)
    # Adapters change what dev sounds like, and no constant could then undo having learnt it.
    may_learn_dev = recipe.experts and not recipe.acoustic_step
    with_dev = may_learn_dev and len(dev) >= MIN_DEV_SHARE * len(train)
    names = [normalise(in_words(label)) for label in corpus.labels]
    fits = class_scorers(settings, held_out, sharpness, inputs.embedder, names)
    fitted = fit_scorers(fits, held_out, with_dev, settings.seed)

    utterances = corpus.train + corpus.dev
    trusted = trusted_rows(fitted, held_out, utterances)
    weights = ranking_weights(decoder, recipe.L, scales)
    if recipe.L is None or recipe.experts:
        weights |= scorer_weights(fitted, held_out, trusted)
    discriminant = _discriminant(lm, inputs, train, fitted, weights)
    label = settings.out_of_scope_label
    model = Model(
        corpus.labels,
        normalise,
        recogniser.with_lm(discriminant.language_model.lm),
        discriminant,
        score_reader,
        recipe.decision_rule,
        recipe.hypotheses,
        label and class_named(label, corpus.labels),
    )
    learnt_from = (
        train.joined(dev.take(np.flatnonzero(dev.labels != UNSEEN))) if with_dev else train
    )
    slot_data = slot_data and slot_data.with_hypotheses(held_out.examples.lists)
    return Start(
        model.to(device), utterances, lms, held_out, fitted, trusted, learnt_from, slot_data
    )


def _discriminant(
    lm: NgramLM, inputs: Inputs, train: Examples, fitted: Fitted, weights: Weights
) -> Discriminant:
    """It has those ranking scorers that `weights` names. Any scorer without a weight gets 1."""
    ranking: dict[str, Scorer] = {
        "recogniser": RecogniserScorer(),
        "lm": LanguageModelScorer.starting_from(lm),
        "words": WordCountScorer(),
        "spelling": SpellingScorer(lm.trie),
    }
    scorers = {name: scorer for name, scorer in ranking.items() if name in weights}
    if inputs.sentence_features.names:
        scorers["sentence"] = WholeSentenceScorer.fit(train, inputs.sentence_features)
    scorers |= fitted.scorers
    ones = {name: [1.0] * (3 if each.ranks_hypotheses else 2) for name, each in scorers.items()}
    return Discriminant(scorers, ones | weights)


def _surplus(
    inputs: Inputs,
    recogniser: Recogniser,
    prepare_lists: Callable[[Sequence[Utterance]], NBestLists],
) -> Surplus | None:
    if not inputs.surplus_size:
        return None
    numbers: dict[str | None, int] = {name: n for n, name in enumerate(inputs.corpus.labels)}
    labels = np.array([numbers[each.label] for each in inputs.surplus], np.int64)
    chunks = in_chunks(inputs.surplus, UTTERANCES_AT_ONCE, "Decoding the surplus")
    rows = [each.packed() for chunk in chunks for each in recogniser(chunk)]
    return Surplus(
        inputs.surplus_size, lambda some: (prepare_lists([rows[n] for n in some]), labels[some])
    )


def _store_embeddings(
    embedder: SentenceEmbedder, examples: Examples, sharpness: float, settings: TrainSettings
) -> None:
    transcripts = (text for text in examples.transcripts if text is not None)
    embedder.store([*embedded_texts(examples.lists, sharpness), *transcripts], settings.cache_dir)


def _normaliser(corpus: Corpus, language: str) -> Normaliser:
    alphabets = {each.emissions.alphabet for each in corpus.train if each.emissions}
    letters = {letter for alphabet in alphabets for letter in alphabet.letters}
    return Normaliser(language, "".join(sorted(letters)) or None)


def _examples(
    utterances: Sequence[Utterance],
    lists: Sequence[NBestList],
    labels: list[str],
    normalise: Normaliser,
) -> Examples:
    numbers: dict[str | None, int] = {label: number for number, label in enumerate(labels)}
    return Examples(
        NBestLists(lists),
        np.array([numbers.get(each.label, UNSEEN) for each in utterances], np.int64),
        [
            normalise(each.text) if each.text and each.source is not None else None
            for each in utterances
        ],
        len(labels),
    )
