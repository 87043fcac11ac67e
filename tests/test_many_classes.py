"""What keeps thousands of classes in memory, with the limits lowered to suit a small corpus."""

import pickle
from functools import partial

import numpy as np
import pytest

import suc_torch
from suc_torch.data import manifest
from suc_torch.data.bags import Bags
from suc_torch.data.corpus import split_off_core
from suc_torch.data.utterance import PackedList, Utterance
from suc_torch.pipeline import given, held_out, scorer_choice
from suc_torch.scorers import fitting, maxent, svm, svm_solver, text_features
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.maxent import MaxEntClassifier
from suc_torch.scorers.text_features import TextFeatures
from tests.builders import misheard_rows, write_emission_corpus, write_jsonl, write_splits
from tests.test_mce import dense

CLASSES = 40
NAMES = [first + second + "ex" for first in "bdfgh" for second in "aeiouyrl"]
TEXTS = [f"{opening} {name}" for opening in ("call", "get me", "i want") for name in NAMES]
LABELS = np.arange(len(TEXTS)) % CLASSES


def test_the_rarest_features_are_left_out(monkeypatch):
    monkeypatch.setattr(text_features, "MAX_FEATURES", 12)
    kept = TextFeatures.binary(TEXTS, order=2)
    assert len(kept) == 12
    assert {"<s>", "call", "get me", "i want"} < set(kept.names([]))
    found = {kept.names([])[item] for item in kept.count(["call haex"]).items}
    assert found == {"<s>", "call", "<s> call", "</s>"}


def test_the_svm_keeps_its_largest_weights(monkeypatch):
    found = TextFeatures.weighted(TEXTS)
    problem = found.count(TEXTS), LABELS, np.ones(len(TEXTS)), len(found), CLASSES
    whole = partial(Bags.times, table=svm_solver.fit_svm(*problem), width=CLASSES)
    monkeypatch.setattr(svm_solver, "MAX_WEIGHTS", 800)
    pruned = partial(Bags.times, table=svm_solver.fit_svm(*problem), width=CLASSES)
    each_feature = Bags.in_order(np.arange(len(found))[:, None])
    small, large = pruned(each_feature), whole(each_feature)
    assert 600 < np.count_nonzero(small) <= 800 < np.count_nonzero(large) / 4
    np.testing.assert_array_equal(small[small != 0], large[small != 0])
    np.testing.assert_allclose(
        pruned(problem[0]), dense(problem[0], len(found)).numpy() @ small, atol=1e-5
    )
    assert (pruned(problem[0]).argmax(axis=1) == LABELS).all()


def test_a_rare_ngram_has_weights_for_its_own_classes_only(monkeypatch):
    monkeypatch.setattr(maxent, "MAX_DENSE_WEIGHTS", 5 * CLASSES)
    classifier = MaxEntClassifier.fit(Examples.of_texts(TEXTS, LABELS, CLASSES), 3, variance=10)
    assert classifier.weights.shape == (5, CLASSES)
    name = classifier.features.names([]).index(NAMES[7])
    assert np.flatnonzero(classifier.scores(Bags.in_order([[name]]))).tolist() == [7]
    assert classifier.rare_weights[classifier.rows[name] - 5].count_nonzero() == 1
    new = classifier.features.count([f"please {name}" for name in NAMES])
    assert classifier.scores(new).argmax(axis=1).tolist() == list(range(CLASSES))


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_run_past_every_limit(train, tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(maxent, "MAX_DENSE_WEIGHTS", 5 * CLASSES)
    monkeypatch.setattr(svm_solver, "MAX_WEIGHTS", 2000)
    monkeypatch.setattr(scorer_choice, "CLASSES_COMPARED", 9)
    monkeypatch.setattr(svm, "LISTS_AT_ONCE", 50)
    monkeypatch.setattr(held_out, "MAX_ROWS", 10)
    rows = [{"label": text.split()[-1], "nbest": ["um", text]} for text in TEXTS]
    rows = [row | {"text": row["nbest"][1]} for row in rows]
    data = write_splits(tmp_path, train=rows, dev=rows[:50], test=rows[70:])
    metrics = train(
        *data, f"recipe={recipe}", "recipe.lm_step=0.001", "recipe.classifier_step=0.03"
    )
    assert metrics["test"]["cer"] == 0
    assert suc_torch.load(tmp_path / "run").predict(text="ring doex").label == "doex"


def test_the_core_has_every_class_and_the_network_learns_from_the_rest(
    train, tmp_path, monkeypatch
):
    rows = [Utterance(str(n), "rare" if n < 2 else "common") for n in range(1000)]
    core, surplus = split_off_core(rows, 50, seed=0)
    assert (len(core), len(surplus), core[:2]) == (50, 950, rows[:2])

    monkeypatch.setattr(given, "MAX_CORE_ROWS", 60)
    monkeypatch.setattr(manifest, "ROWS_UNPACKED", 5)
    seen, score = [], fitting._on_surplus
    monkeypatch.setattr(fitting, "_on_surplus", lambda *each: seen.extend(each[2]) or score(*each))
    data = write_emission_corpus(tmp_path)
    assert train(*data, "recipe.folds=1", "recipe.outer_iterations=0")["test"]["cer"] < 20
    assert sorted(seen) == list(range(12))


def test_a_packed_list_reads_as_the_list_does(tmp_path, monkeypatch):
    path = write_jsonl(tmp_path / "a.jsonl", misheard_rows())
    plain = manifest.read_input(path)
    monkeypatch.setattr(manifest, "ROWS_UNPACKED", 0)
    packed = pickle.loads(pickle.dumps(manifest.read_input(path)))
    assert isinstance(packed[0].nbest, PackedList)
    assert (packed, repr(packed), packed[0].nbest[1:]) == (plain, repr(plain), plain[0].nbest[1:])
