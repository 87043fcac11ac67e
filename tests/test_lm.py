import gzip
import math
from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from suc_torch import InputError, NgramLM
from suc_torch.lm.kneser_ney import discounts
from tests.builders import SENTENCES

TEXTS = [text for text, _ in SENTENCES]
PROBES = ["", "pay my bill", "bill my pay", "i want to play the zither now", "please please"]
sentences = st.lists(st.sampled_from("abcd"), max_size=6).map(" ".join)
corpora = st.lists(sentences, min_size=1, max_size=12)

ARPA = """\
a preamble that mentions \\data\\ in passing

\\data\\
ngram 1=5
ngram 2=3
ngram 3=1

\\1-grams:
-99\t<s>\t-0.5
-1\t</s>
-0.7\tpay\t0.25
-0.9\tbill\t-0.125
-2\t42

\\2-grams:
-0.1\t<s> pay\t-0.2
-0.3\tbill </s>
-0.4\tpay 42

\\3-grams:
-0.05\t<s> pay bill

\\end\\
"""


def read(tmp_path, text, **options):
    (tmp_path / "lm.arpa").write_bytes(text.encode())
    return NgramLM.from_arpa(tmp_path / "lm.arpa", **options)


def kenlm_scores(path, texts):
    kenlm = pytest.importorskip("flashlight.lib.text.decoder.kenlm")
    from flashlight.lib.text.dictionary import Dictionary

    words = Dictionary(sorted({word for text in texts for word in text.split()}))
    model, scores = kenlm.KenLM(str(path), words), []
    for text in texts:
        state, total = model.start(False), 0.0
        for word in text.split():
            state, score = model.score(state, words.get_index(word))
            total += score
        scores.append((total + model.finish(state)[1]) * math.log(10))
    return scores


def textbook_kneser_ney(texts, order):
    """Chen and Goodman's recursion, written with dictionaries."""
    padded = [("<s>", *text.split(), "</s>") for text in texts]
    seen = Counter(
        s[i : i + n] for s in padded for n in range(1, order + 1) for i in range(len(s) - n + 1)
    )
    del seen["<s>",]
    before = Counter(ngram[1:] for ngram in seen)
    following = defaultdict(dict)
    for ngram, count in seen.items():
        raw = len(ngram) == order or ngram[0] == "<s>"
        following[ngram[:-1]][ngram[-1]] = count if raw else before[ngram]

    def probability(context, word):
        lower = probability(context[1:], word) if context else 1 / (len(following[()]) + 1)
        if not (counts := following.get(context)):
            return lower
        level = [n for c, f in following.items() if len(c) == len(context) for n in f.values()]
        discount = discounts(np.array(level))
        spare = sum(discount[min(n, 3)] for n in counts.values())
        count = counts.get(word, 0)
        return (count - discount[min(count, 3)] + spare * lower) / sum(counts.values())

    def score(text):
        s = ("<s>", *text.split(), "</s>")
        return sum(
            math.log(probability(s[max(0, i - order + 1) : i], s[i])) for i in range(1, len(s))
        )

    return score


@given(corpora, st.integers(1, 5), sentences)
def test_estimate_agrees_with_the_textbook(texts, order, probe):
    expected = textbook_kneser_ney(texts, order)(probe)
    assert NgramLM.estimate(texts, order).score([probe])[0] == pytest.approx(expected, abs=1e-4)


def test_discounts_follow_the_counts_of_counts():
    counts = np.repeat([1, 2, 3, 4, 9], [100, 50, 20, 10, 3])  # So Y is 0.5.
    assert discounts(counts) == pytest.approx([0, 0.5, 1.4, 2.0])


def test_unigrams_sum_to_one():
    lm = NgramLM.estimate(TEXTS)
    assert lm.log_probs[lm.trie.levels[0]].exp().sum().item() == pytest.approx(1)


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("trained", [False, True])
def test_kenlm_gives_the_same_scores(tmp_path, order, trained):
    lm = NgramLM.estimate(TEXTS, order)
    if trained:
        loss = lm(*(bags.tensors() for bags in lm.count(PROBES))) @ torch.tensor(
            [1, -3, 2, -1, -2.0]
        )
        loss.backward()
        torch.optim.SGD(lm.parameters(), lr=1).step()
        lm.clamp_()
    lm.to_arpa(tmp_path / "lm.arpa")
    assert kenlm_scores(tmp_path / "lm.arpa", PROBES) == pytest.approx(lm.score(PROBES), abs=1e-4)


@given(corpora, st.integers(1, 4), st.lists(sentences, max_size=5))
def test_arpa_round_trip(tmp_path_factory, texts, order, probes):
    path = tmp_path_factory.getbasetemp() / "round-trip.arpa"
    lm = NgramLM.estimate(texts, order)
    lm.to_arpa(path)
    assert NgramLM.from_arpa(path).score(probes) == pytest.approx(lm.score(probes), abs=1e-5)


def test_forward_is_the_score_and_its_gradient_is_the_count():
    lm = NgramLM.estimate(["a b", "b b a"], order=2)
    score = lm(*(bags.tensors() for bags in lm.count(["a a b b b"])))
    score.backward()
    assert score.item() == pytest.approx(lm.score(["a a b b b"])[0])

    def counts(parameter):
        return {t: n for t, n in zip(lm.trie.texts(), parameter.grad.tolist(), strict=True) if n}

    assert counts(lm.log_probs) == {"<s> a": 1, "a": 1, "a b": 1, "b b": 2, "b </s>": 1}
    assert counts(lm.backoffs) == {"a": 1}


@pytest.mark.parametrize(
    "text", [ARPA, ARPA.replace("\t", "  "), "\ufeff" + ARPA.replace("\n", " \r\n")]
)
def test_arpa_scores_by_hand(tmp_path, text):
    scores = read(tmp_path, text).score(["pay bill", "pay 42", "bill pay", "zither"]) / math.log(10)
    assert scores == pytest.approx(
        [
            -0.1 - 0.05 - 0.3,  # The 3-gram's suffix, "pay bill", is not listed.
            -0.1 + (-0.2 - 0.4) - 1,
            (-0.5 - 0.9) + (-0.125 - 0.7) + (0.25 - 1),
            (-0.5 - 100) - 1,
        ],
        rel=1e-6,
    )


def test_gzipped_upper_case_arpa(tmp_path):
    (tmp_path / "lm.gz").write_bytes(gzip.compress(ARPA.replace("bill", "BILL").encode()))
    lm = NgramLM.from_arpa(tmp_path / "lm.gz", lowercase=True)
    assert lm.score(["pay bill"]) == pytest.approx(-0.45 * math.log(10))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n\\data\\", "", "not an ARPA file"),
        ("ngram 2=3", "ngram 2=4", "promises 4 2-grams, but the file has 3"),
        ("-0.3\tbill", "nan\tbill", "line 17: nan"),
        ("-0.3\tbill", "0.3\tbill", "line 17: the log-probability 0.3 is above 0"),
        ("pay 42", "pay 43", "line 18: '43' is not among the 1-grams"),
        ("\tpay 42", "\tpay", "line 18: expected a number, 2 word"),
        ("<s> pay bill", "bill pay bill", "line 21: the n-gram's context is not listed"),
        ("</s>", "end", "</s> is not among the 1-grams"),
    ],
)
def test_bad_arpa_names_the_fault(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"lm.arpa.*{message}"):
        read(tmp_path, ARPA.replace(old, new))


@pytest.mark.parametrize(("name", "pack"), [("lm", bytes), ("lm.gz", gzip.compress)])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"iARPA\n\n" + ARPA.encode(), "iARPA, .*not yet interpolated.*compile-lm --text=yes"),
        (b"\r\niARPA\r\n" + ARPA.encode(), "iARPA"),
        (b"qARPA 3 256 256 256\n" + ARPA.encode(), "qARPA; use the ARPA file"),
        (b"blmt 3 5 3 1\n\xff\x00", "IRSTLM's binary format.*compile-lm --text=yes"),
        (b"QblmtI 3 5 3 1\n\xff\x00", "quantised binary format; use the ARPA file"),
        (b"mmap lm http://kheafield.com/code format version 5\n\x00\x80", "KenLM's binary"),
        (b"\x80\x81", "not UTF-8"),
    ],
)
def test_other_kinds_of_model_are_not_read_as_arpa(tmp_path, name, pack, content, message):
    (tmp_path / name).write_bytes(pack(content))
    with pytest.raises(InputError, match=message):
        NgramLM.from_arpa(tmp_path / name)
