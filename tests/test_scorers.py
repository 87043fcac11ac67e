from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from suc_torch import NgramLM
from suc_torch.data.bags import Bags
from suc_torch.data.labels import in_words
from suc_torch.data.utterance import Utterance
from suc_torch.lm.embedder import SentenceEmbedder
from suc_torch.model.discriminant import Discriminant
from suc_torch.nbest.lists import NBestList, NBestLists
from suc_torch.pipeline.held_out import Fit, HeldOut, fit_scorers
from suc_torch.pipeline.scorer_choice import choose_sound, tune_sharpness
from suc_torch.pipeline.weights import scorer_weights, trusted_rows
from suc_torch.scorers import svm_solver as svm
from suc_torch.scorers.embedding import EmbeddingClassifier
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.fitting import Alone
from suc_torch.scorers.language_model import LanguageModelScorer
from suc_torch.scorers.network import NgramNetwork
from suc_torch.scorers.sound import SoundScorer
from suc_torch.scorers.svm import ListSVM, list_features
from suc_torch.scorers.text_features import TextFeatures
from tests.builders import REQUESTS, SENTENCES
from tests.test_mce import dense

TEXTS = [text for text, _ in SENTENCES]
LABELS = np.array([list(REQUESTS).index(label) for _, label in SENTENCES])


def test_the_svm_minimises_its_objective(monkeypatch):
    monkeypatch.setattr(svm, "TOLERANCE", 1e-5)
    monkeypatch.setattr(svm, "FULL_PASSES", 500)
    random = np.random.default_rng(0)
    rows, labels, costs = (
        random.normal(size=(30, 5)),
        random.integers(3, size=30),
        random.random(30),
    )
    signs = np.where(labels[:, None] == np.arange(3), 1, -1)

    def objective(flat):
        slack = np.maximum(0, 1 - signs * (rows @ flat.reshape(5, 3)))
        return flat @ flat / 2 + costs @ np.square(slack).sum(axis=1)

    bags = Bags.in_order([range(5)] * 30)._replace(counts=rows.astype(np.float32).ravel())
    table = svm.fit_svm(bags, labels, costs, features=5, classes=3)
    found = Bags.in_order(np.arange(5)[:, None]).times(table, 3)
    np.testing.assert_allclose(found.ravel(), minimize(objective, np.zeros(15)).x, atol=1e-3)


def vectors(*texts):
    features = TextFeatures.weighted(TEXTS)
    return dense(features.count(texts), len(features)).numpy()


def test_a_misheard_word_still_shares_pieces_with_the_right_one():
    right, misheard, other = vectors("payment", "paymant", "zzz")
    assert right @ misheard > 3 * (right @ other)


def test_unknown_words_shrink_a_sentences_features():
    found = TextFeatures.weighted(TEXTS)
    plain, strange = vectors("qq pay qq", "qq pay qq qq qq qq qq")[:, found.names([]).index("pay")]
    assert strange / plain == pytest.approx((3 / 9) / (3 / 5))


def test_features_do_not_depend_on_the_batch():
    texts = ["pay my bill", "", "i want to find a hotel please and then play the radio"]
    np.testing.assert_array_equal(vectors(*texts), np.concatenate([vectors(t) for t in texts]))


def examples_of(lists):
    return Examples(NBestLists(lists), LABELS, [None] * len(LABELS), 3)


def with_states(states, texts=TEXTS):
    """Each vector stands for every statistic of every band."""
    pooled = (
        None if each is None else np.broadcast_to(each, (3, 3, each.shape[-1])) for each in states
    )
    return [NBestList.of_text(t)._replace(states=s) for t, s in zip(texts, pooled, strict=True)]


def test_a_lists_features_are_weighted_by_the_root_of_their_probability():
    speech, prompt = TextFeatures.weighted(TEXTS), TextFeatures.weighted([""])
    both = NBestList.of_text("")._replace(texts=["pay", "zzz"], totals=[np.log(1 / 3) / 2, 0.0])
    rows = list_features(NBestLists([both, NBestList.of_text("pay")]), speech, prompt, sharpness=2)
    pooled, alone = dense(rows, len(speech) + len(prompt)).numpy()
    column = speech.names([]).index("pay")
    assert pooled[column] == pytest.approx(np.sqrt(0.25) * alone[column])


def test_the_sharpness_undoes_the_scale_of_the_scores():
    def tuned(gap):
        lists = [
            NBestList.of_text("")._replace(texts=["hmm", t], totals=[0.0, -gap]) for t in TEXTS
        ]
        examples = replace(examples_of(lists), transcripts=TEXTS)
        return gap * tune_sharpness(HeldOut.of(examples, examples, []))

    assert tuned(0.01) == pytest.approx(tuned(300.0))


def test_the_sound_tells_what_the_words_lack():
    noise = np.random.default_rng(0).normal(0, 0.1, (len(LABELS), 8))
    examples = examples_of(with_states((100 + np.eye(8)[LABELS] + noise).astype(np.float32)))
    sound = SoundScorer.fit(examples, ridge=0.1)
    assert (Alone(sound, examples).scores().argmax(axis=1) == LABELS).all()
    assert not sound.scores([NBestList.of_text("no recording")]).any()


@pytest.mark.parametrize("recordings", [0, 2])
def test_the_sound_has_no_say_on_a_class_of_typed_examples(recordings):
    heard = with_states(np.eye(3, dtype=np.float32)[LABELS])
    is_typed = (LABELS == 2) & (np.cumsum(LABELS == 2) > recordings)
    examples = examples_of(
        each._replace(states=None) if typed else each
        for typed, each in zip(is_typed, heard, strict=True)
    )
    scorers = {
        "lm": LanguageModelScorer.starting_from(NgramLM.estimate(TEXTS)),
        "svm": ListSVM.fit(examples, sharpness=1.0),
        "sound": SoundScorer.fit(examples, ridge=0.1),
    }
    model = Discriminant(scorers, {"lm": [1, 1, 1], "svm": [1, 0.1], "sound": [0, 20]})
    lists = with_states([None, heard[0].states], ["play a hotel"] * 2)
    by_words, with_sound = model(model.encode(lists).batch(np.arange(2)))[:, 0].softmax(dim=1)
    torch.testing.assert_close(
        with_sound, torch.stack([by_words[:2].sum(), 0 * by_words[1], by_words[2]])
    )


FITS = {
    "svm": Fit(ListSVM, partial(ListSVM.fit, sharpness=1.0)),
    "sound": Fit(SoundScorer, partial(SoundScorer.fit, ridge=1.0)),
}
SPEAKERS = np.arange(len(LABELS)) // 18
FOLDS = np.arange(len(LABELS)).reshape(4, -1)


def test_folds_expose_a_sound_that_tells_only_for_known_speakers():
    voices = np.random.default_rng(0).normal(size=(4, 3, 200))[SPEAKERS, LABELS]
    train, dev_rows = examples_of(with_states(voices)), np.arange(0, 72, 5)
    held_out = HeldOut.of(train, train.take(dev_rows), FOLDS)
    fitted = fit_scorers(FITS, held_out, with_dev=True, seed=0)
    speakers = [Utterance("", speaker=f"s{each}") for each in np.r_[SPEAKERS, SPEAKERS[dev_rows]]]
    trusted = trusted_rows(fitted, held_out, speakers)
    assert trusted.tolist() == (~held_out.is_dev).tolist()

    own = Alone(fitted.scorers["sound"], held_out.examples.take(held_out.rows)).scores()
    np.testing.assert_allclose(own + fitted.corrections["sound"], fitted.scores["sound"], atol=1e-5)
    assert (own.argmax(axis=1) == held_out.labels).all()
    honest, flattering = (scorer_weights(fitted, held_out, rows) for rows in (trusted, ~trusted))
    assert honest["sound"][1] < honest["svm"][1] / 2
    assert honest["sound"][1] < flattering["sound"][1]


def test_the_sound_keeps_its_say_when_the_trusted_rows_have_no_recording():
    noise = np.random.default_rng(0).normal(0, 0.1, (len(LABELS), 8))
    train = examples_of(with_states(np.eye(8)[LABELS] + noise, ["mumble"] * len(LABELS)))
    held_out = HeldOut.of(train, Examples.of_texts(TEXTS, LABELS, 3), FOLDS)
    fitted = fit_scorers(FITS, held_out, with_dev=False, seed=0)
    assert scorer_weights(fitted, held_out, held_out.is_dev)["sound"][1] > 2


@pytest.mark.parametrize(("band", "layers"), [(2, "top"), (1, "upper"), (None, "inner")])
def test_folds_choose_the_layers_that_tell_the_classes_apart(band, layers):
    states = np.random.default_rng(0).normal(size=(len(LABELS), 3, 3, 8))
    if band is None:
        states = states[:, :1].repeat(3, axis=1)
    else:
        states[:, band] += 1.5 * np.eye(8)[LABELS, None]
    train = examples_of(with_states(states))
    held_out = HeldOut.of(train, train.take(np.arange(0)), FOLDS)
    assert choose_sound(held_out).to(train).layers == layers


def test_a_network_never_sees_dev():
    train = Examples.of_texts(TEXTS, LABELS, 3)
    held_out = HeldOut.of(train, Examples.of_texts(["zither"] * 9, np.zeros(9, int), 3), FOLDS)
    network = Fit(
        NgramNetwork, partial(NgramNetwork.fit, width=4, passes=1, step=0.01, batch_size=99)
    )
    scorers = fit_scorers({"classifier": network, "svm": FITS["svm"]}, held_out, True, 0).scorers
    assert "zither" in scorers["svm"].speech.vocabulary
    assert "zither" not in scorers["classifier"].features.vocabulary


def test_easy_folds_do_not_calibrate_for_a_hard_dev_set():
    train = Examples.of_texts(TEXTS, LABELS, 3)
    held_out = HeldOut.of(train, replace(train, labels=np.roll(LABELS, 2)), FOLDS)
    fitted = fit_scorers({"svm": FITS["svm"]}, held_out, with_dev=False, seed=0)
    assert (
        trusted_rows(fitted, held_out, [Utterance("")] * 144).tolist() == [True] * 72 + [False] * 72
    )


@pytest.mark.parametrize(
    ("labels", "are_used"),
    [(["LostCard", "pay_bill", "weather"], True), (["queue 1", "queue 2", "queue 3"], False)],
)
def test_the_names_of_classes_are_examples_if_they_mean_something(labels, are_used):
    texts = ["my card was stolen", "settle an invoice", "will it rain"]
    embedder = SentenceEmbedder.named("auto", "en")
    fit = partial(EmbeddingClassifier.fit, Examples.of_texts(texts, np.arange(3), 3), embedder, 1.0)
    assert torch.equal(fit(list(map(in_words, labels))).weights, fit().weights) != are_used
