from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from suc_torch.classifiers import svm
from suc_torch.classifiers.features import TextFeatures
from suc_torch.data.bags import Bags
from suc_torch.model.fusion import Fusion, Opinions
from suc_torch.training import experts
from suc_torch.training.examples import Examples, only_text
from suc_torch.training.validation import tune_experts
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
    found = svm.fit_svm(bags, labels, costs, features=5, classes=3)(
        Bags.in_order(np.arange(5)[:, None])
    )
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


def test_a_lists_features_are_weighted_by_the_root_of_their_probability():
    features = experts.list_features(Examples(list(map(only_text, TEXTS)), LABELS, []), sharpness=2)
    both = only_text("")._replace(texts=["pay", "zzz"], totals=[np.log(1 / 3) / 2, 0.0])
    pooled, alone = dense(features([both, only_text("pay")]), len(features)).numpy()
    column = features.speech.names([]).index("pay")
    assert pooled[column] == pytest.approx(np.sqrt(0.25) * alone[column])


@pytest.mark.parametrize("gap", [0.01, 1.0, 300.0])
def test_scores_on_any_scale_let_the_second_hypothesis_count(gap):
    lists = [only_text("")._replace(texts=["hmm", text], totals=[0.0, -gap]) for text in TEXTS]
    examples = Examples(lists, LABELS, TEXTS)
    expert = tune_experts(examples, examples, experts.list_features(examples), [], 3).list_expert
    assert expert.features.sharpness * gap <= experts.TYPICAL_SPAN + 1e-9
    assert (expert(lists).argmax(axis=1) == LABELS).all()


def test_the_acoustic_expert_hears_what_the_words_lack():
    random = np.random.default_rng(0)
    states = (100 + np.eye(8)[LABELS] + random.normal(0, 0.1, (len(LABELS), 8))).astype(np.float32)
    lists = [only_text("")._replace(states=each) for each in states]
    expert = experts.fit_acoustic_expert(Examples(lists, LABELS, []), ridge=0.1, classes=3)
    assert (expert(lists).argmax(axis=1) == LABELS).all()
    assert not expert([only_text("no recording")]).any()


@pytest.mark.parametrize("recordings", [0, 2])
def test_the_sound_has_no_say_on_a_class_of_typed_examples(recordings):
    states = np.eye(3, dtype=np.float32)[LABELS]
    is_typed = (LABELS == 2) & (np.cumsum(LABELS == 2) > recordings)
    heard = [only_text("a")._replace(states=each) for each in states]
    lists = [only_text("a") if typed else each for typed, each in zip(is_typed, heard, strict=True)]
    expert = experts.fit_acoustic_expert(Examples(lists, LABELS, []), ridge=0.1, classes=3)
    opinions = Opinions.zeros(1, 3)
    opinions.scores[..., 0], opinions.scores[..., 2] = np.log([0.1, 0.3, 0.6]), expert(heard[:1])
    opinions.has_audio[:] = True
    fusion = replace(Fusion.prior(), weights=np.array([[1.0, 0, 0], [0.1, 0, 20]]))
    assert fusion(opinions)[0] == pytest.approx([0.4, 0, 0.6], abs=1e-4)


def tuned(train, dev):
    folds = np.arange(len(train.labels)).reshape(4, -1)
    return tune_experts(train, dev, experts.list_features(train), folds, 3)


def test_folds_expose_an_acoustic_expert_that_knows_only_its_own_speakers():
    random = np.random.default_rng(0)
    voices = random.normal(size=(4, 3, 200))[np.arange(len(LABELS)) // 18, LABELS]
    lists = [only_text(t)._replace(states=v) for t, v in zip(TEXTS, voices, strict=True)]
    train = Examples(lists, LABELS, [None] * len(lists))
    found = tuned(train, dev=train.take(np.arange(0, 72, 5)))
    assert (found.acoustic_expert(lists).argmax(axis=1) == LABELS).all()
    right = found.folds.scores.argmax(axis=1) == found.fold_rows.labels[:, None]
    assert len(right) == 72
    assert right[:, 1].mean() > 0.9 > 0.7 > right[:, 2].mean()


def test_easy_folds_do_not_calibrate_for_a_hard_dev_set():
    train = Examples(list(map(only_text, TEXTS)), LABELS, [None] * len(TEXTS))
    assert len(tuned(train, dev=train._replace(labels=np.roll(LABELS, 2))).fold_rows.labels) == 0
