import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from suc_torch import Hypothesis, NgramLM
from suc_torch.data.utterance import Utterance
from suc_torch.model.discriminant import Discriminant
from suc_torch.nbest.lists import prepare_list
from suc_torch.nbest.scores import ScoreReader
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.language_model import LanguageModelScorer
from suc_torch.scorers.maxent import MaxEntClassifier
from suc_torch.scorers.measurements import RecogniserScorer
from suc_torch.training import mce
from suc_torch.training.losses import ClassMCE, PairedMCE, SummedLikelihood
from tests.builders import REQUESTS, SENTENCES

TEXTS = [text for text, _ in SENTENCES]


def make_discriminant(lm_scale=1.0):
    labels = np.array([list(REQUESTS).index(label) for _, label in SENTENCES])
    scorers = {
        "recogniser": RecogniserScorer(),
        "lm": LanguageModelScorer.starting_from(NgramLM.estimate(TEXTS)),
        "classifier": MaxEntClassifier.fit(
            Examples.of_texts(TEXTS, labels, 3), order=3, variance=0.1
        ),
    }
    weights = {"recogniser": [1 / lm_scale, 1, 1], "lm": [1, 1, 1], "classifier": [1, 1]}
    return Discriminant(scorers, weights).double()


def batch_of(discriminant, *lists):
    cleaned = [
        prepare_list(Utterance("", nbest=each), str, ScoreReader(("score",), True))
        for each in lists
    ]
    return discriminant.encode(cleaned).batch(np.arange(len(lists)))


def pair_by_loop(table, label):
    """The (hypothesis, class) pairs of one list."""
    pairs = [(int(table[:, label].argmax()), label)]
    while free := [
        (w, c)
        for w, c in np.ndindex(*table.shape)
        if all(w != used_w and c != used_c for used_w, used_c in pairs)
    ]:
        pairs.append(max(free, key=lambda pair: table[pair]))
    return pairs


def dense(bags, size):
    return bags.tensors().sum(torch.eye(size)).double()


def test_the_papers_worked_example():
    paired = torch.tensor([-20.04, -17.56, -25.46, -28.49, -27.98, -29.09])
    table = torch.full((6, 6), -40.0).diagonal_scatter(paired)[None]
    d = mce.misclassification(mce.pair(table, torch.tensor([0])), eta=1.0)
    assert d.item() == pytest.approx(0.8710, abs=5e-5)
    loss = PairedMCE(eta=1.0, alpha=0.5)(table, torch.tensor([0]))
    assert loss.item() == pytest.approx(0.6072, abs=5e-5)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.integers(2, 5), st.integers(0, 99))
def test_batched_pairing_equals_a_loop(sizes, classes, seed):
    random = np.random.default_rng(seed)
    tables = [torch.tensor(random.normal(size=(size, classes))) for size in sizes]
    labels = random.integers(classes, size=len(sizes)).tolist()
    padded = torch.nn.utils.rnn.pad_sequence(tables, batch_first=True, padding_value=-torch.inf)
    for table, label, truth, rivals in zip(
        tables, labels, *mce.pair(padded, torch.tensor(labels)), strict=True
    ):
        expected = [table[pair].item() for pair in pair_by_loop(table, label)]
        assert [truth.item(), *rivals[rivals.isfinite()].tolist()] == expected
        assert len(expected) == min(len(table), classes)


@pytest.mark.parametrize(("eta", "alpha", "beta"), [(1.0, 0.5, 0.0), (2.5, 0.2, 0.3)])
def test_autograd_equals_the_closed_form(eta, alpha, beta):
    texts = ["pay my bill bill", "play my bill", "stay my film", "play bill"]
    model, label = make_discriminant(), 0
    nbest = [Hypothesis(text, am_score=-rank) for rank, text in enumerate(texts)]
    table = model(batch_of(model, nbest))
    loss = PairedMCE(eta=eta, alpha=alpha)
    loss.beta = torch.full((3,), beta)
    value = loss(table, torch.tensor([label])).sum()
    value.backward()

    with torch.no_grad():
        pairs = pair_by_loop(table[0], label)
        h = (eta * torch.stack([table[0][pair] for pair in pairs[1:]])).softmax(dim=0)
        coefficients = alpha * value * (1 - value) * torch.cat([torch.tensor([-1.0]), h])
        chosen = [texts[w] for w, _ in pairs]
        for parameter, bags in zip(
            model.language_model.lm.parameters(), model.language_model.lm.count(chosen), strict=True
        ):
            assert parameter.grad.abs().max() > 1e-4
            torch.testing.assert_close(parameter.grad, coefficients @ dense(bags, len(parameter)))

        weights = model.scorers.classifier.weights
        features = dense(model.scorers.classifier.features.count(chosen), len(weights))
        phi = torch.eye(3)[[c for _, c in pairs]] - (features @ weights).softmax(dim=1)
        torch.testing.assert_close(weights.grad, features.T @ (coefficients[:, None] * phi))


def test_a_list_of_one_teaches_nothing():
    model = make_discriminant()
    batch = batch_of(model, [Hypothesis("pay")], [Hypothesis("pay my bill"), Hypothesis("play")])
    alone = PairedMCE(eta=1.0, alpha=0.5)(model(batch), torch.tensor([1, 1]))[0]
    alone.backward()
    assert alone == 0
    assert all(not each.grad.any() for each, *_ in model.trainable())


def test_beta_is_the_mean_of_each_classes_confusable_cases():
    scaled_d = torch.tensor([-0.8, 0.2, -7.0, 0.5, 3.0, -torch.inf])
    beta = mce.class_offsets(scaled_d, torch.tensor([0, 0, 0, 1, 2, 2]), classes=4)
    assert beta.tolist() == pytest.approx([-0.3, 0.5, 0, 0])


def test_discriminant_of_acoustic_scores():
    model, texts = make_discriminant(lm_scale=4.0), ["pay my bill", "play zither"]
    nbest = [Hypothesis(texts[0], am_score=0.0), Hypothesis(texts[1], am_score=-6.0)]
    log_posteriors = (
        model.scorers.classifier.features.count(texts)
        .tensors()
        .sum(model.scorers.classifier.weights)
        .log_softmax(1)
    )
    evidence = torch.tensor(model.language_model.lm.score(texts) + np.array([0, -6]) / 4)
    torch.testing.assert_close(model(batch_of(model, nbest))[0], log_posteriors + evidence[:, None])


def test_a_total_score_gains_only_what_training_changed_in_the_lm():
    model, texts = make_discriminant(), ["pay my bill", "play my song"]
    with torch.no_grad():
        model.language_model.lm.log_probs[
            model.language_model.lm.trie.texts().index("<s> play")
        ] -= 0.5
    table = model(batch_of(model, [Hypothesis(texts[0], 0.0), Hypothesis(texts[1], -2.0)]))[0]
    assert table.logsumexp(dim=1).tolist() == pytest.approx([0, -2.5], abs=1e-5)


@pytest.mark.parametrize(("rule", "ratio"), [("max", 0.25 / 0.4), ("sum", 0.35 / 0.5)])
def test_class_mce_lets_rivals_share_a_hypothesis(rule, ratio):
    joint = torch.tensor([[[0.4, 0.3, 0.2], [0.1, 0.1, 0.1]]])
    loss = ClassMCE(eta=1.0, alpha=1.0, rule=rule)(joint.log(), torch.tensor([0]))
    assert loss.item() == pytest.approx(ratio / (1 + ratio))


def test_summed_likelihood():
    joint = torch.tensor([[[0.1, 0.2], [0.3, 0.2], [0.0, 0.0]]])
    loss = SummedLikelihood()(joint.log(), torch.tensor([0]))
    assert loss.item() == pytest.approx(-np.log(0.4 / 0.8))


def test_classifier_features_are_binary_ngrams():
    classifier = make_discriminant().scorers.classifier
    bags = classifier.features.count(["my my bill zither"])
    names = {classifier.features.names([])[item] for item in bags.items}
    assert names == {"<s>", "my", "bill", "</s>", "my bill"}
    assert set(bags.counts) == {1}
