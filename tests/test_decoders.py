import itertools
import math
import pickle
import re
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from suc_torch import BeamSearch, InputError, NgramLM
from suc_torch.asr.torchaudio_decoder import TorchaudioDecoder
from suc_torch.data.alphabet import Alphabet
from tests.builders import SENTENCES, TOKENS, emissions_of

needs_flashlight = pytest.mark.skipif(not find_spec("flashlight"), reason="needs flashlight-text")
each_decoder = pytest.mark.parametrize(
    "decoder", [BeamSearch, pytest.param(TorchaudioDecoder, marks=needs_flashlight)]
)
TINY_TOKENS = ["-", "|", "a", "b"]
TINY_PIECES = ["<blank>", "▁", "▁a", "▁ab", "a", "b", "▁B"]
TINY_WORDS = ["a", "b", "aa", "ab", "ba", "abb"]


@pytest.fixture
def lm():
    return NgramLM.estimate([text for text, _ in SENTENCES] + ["bull", "bill"])


def exhaustive_search(log_probs, tokens):
    """The acoustic score of every text, by trying every alignment."""
    best = {}
    for path in itertools.product(range(len(tokens)), repeat=len(log_probs)):
        spelt = "".join(tokens[token] for token, _ in itertools.groupby(path) if token).lower()
        if tokens == TINY_PIECES and not re.fullmatch("(▁[ab]+)*", spelt):
            continue
        text = " ".join(re.findall("[ab]+", spelt))
        score = sum(float(frame[token]) for frame, token in zip(log_probs, path, strict=True))
        best[text] = max(score, best.get(text, -math.inf))
    return best


@pytest.mark.parametrize(("tokens", "most_frames"), [(TINY_TOKENS, 6), (TINY_PIECES, 4)])
@given(
    texts=st.lists(st.lists(st.sampled_from(TINY_WORDS), min_size=1, max_size=4), min_size=1),
    order=st.integers(1, 4),
    frames=st.integers(0, 6),
    seed=st.integers(0, 1000),
    lm_weight=st.sampled_from([0.0, 0.5, 2.0]),
    word_score=st.sampled_from([-1.0, 0.0, 3.0]),
    spelling_cost=st.sampled_from([None, 0.5]),
)
def test_native_decoder_equals_exhaustive_search(
    tokens, most_frames, texts, order, frames, seed, lm_weight, word_score, spelling_cost
):
    random = np.random.default_rng(seed)
    lm = NgramLM.estimate([" ".join(words) for words in texts], order)
    with torch.no_grad():  # As after training, when it is no longer normalised.
        for parameter in lm.parameters():
            parameter += torch.tensor(random.normal(0, 0.5, len(parameter)))
    log_probs = np.log(random.dirichlet(np.ones(len(tokens)), min(frames, most_frames))).astype(
        np.float32
    )

    acoustic, expected = exhaustive_search(log_probs, tokens), {}
    for text, am_score in acoustic.items():
        unknown = "".join(word for word in text.split() if word not in lm.vocabulary)
        if spelling_cost or not unknown:
            lm_score = lm.score([text])[0] - (spelling_cost or 0) * len(unknown)
            expected[text] = am_score + lm_weight * lm_score + word_score * len(text.split())

    nbest = 5 if spelling_cost is None else 5000  # Spelt-out copies of known words take places.
    found = BeamSearch(
        lm,
        tokens,
        beam_size=10_000,
        beam_threshold=math.inf,
        nbest=nbest,
        lm_weight=lm_weight,
        word_score=word_score,
        spelling_cost=spelling_cost,
    )(log_probs)
    best_scores = sorted(expected.values(), reverse=True)[:nbest]
    assert [h.score for h in found] == pytest.approx(best_scores, abs=1e-4)
    assert [h.score for h in found] == pytest.approx([expected[h.text] for h in found], abs=1e-4)
    assert [h.am_score for h in found] == pytest.approx([acoustic[h.text] for h in found], abs=1e-4)


@needs_flashlight
@pytest.mark.parametrize("seed", range(4))
def test_the_two_decoders_agree(lm, seed):
    log_probs = emissions_of("i want to pay my bill", noise=2, seed=seed)
    settings = {
        "beam_size": 2000,
        "beam_threshold": 50,
        "nbest": 3,
        "lm_weight": 1.5,
        "word_score": 1,
    }
    ours, theirs = (d(lm, TOKENS, **settings)(log_probs) for d in (BeamSearch, TorchaudioDecoder))
    assert [h.text for h in ours] == [h.text for h in theirs]
    assert [h.am_score for h in ours] == pytest.approx([h.am_score for h in theirs], abs=1e-3)


@each_decoder
def test_lists_are_distinct_sorted_and_the_sum_of_their_parts(decoder, lm):
    search = decoder(lm, TOKENS, nbest=10, lm_weight=2.0, word_score=0.5)
    found = search(torch.tensor(emissions_of("play the radio", noise=2, margin=4)))
    assert len({h.text for h in found}) == 10
    assert [h.score for h in found] == sorted((h.score for h in found), reverse=True)
    for h in found:
        assert h.lm_score == pytest.approx(lm.score([h.text])[0])
        assert h.score == pytest.approx(h.am_score + 2 * h.lm_score + 0.5 * len(h.text.split()))


@each_decoder
@pytest.mark.parametrize("text", ["pay my bill", "pay my bill ", " pay  my bill"])
def test_the_last_word_needs_no_delimiter(decoder, lm, text):
    assert decoder(lm, TOKENS)(emissions_of(text)[:-1])[0].text == "pay my bill"


@each_decoder
@pytest.mark.parametrize("frames", [0, 1, 200])
def test_silence_has_no_words(decoder, lm, frames):
    silence = np.tile(emissions_of("a")[1], (frames, 1))
    assert decoder(lm, TOKENS, word_score=2.0)(silence)[0].text == ""


@each_decoder
def test_a_word_cut_short_still_gives_a_list(decoder, lm):
    best = decoder(lm, TOKENS, beam_size=1)(emissions_of("make a paym", margin=20))[0]
    assert best.text.startswith("make a")
    assert -200 < best.am_score <= 0


@each_decoder
def test_the_next_call_sees_a_changed_lm(decoder, lm):
    log_probs = np.logaddexp(emissions_of("bill"), emissions_of("bull"))
    search = decoder(lm, TOKENS, beam_size=3, beam_threshold=5)
    assert search(log_probs)[0].text == "bill"
    with torch.no_grad():
        lm.log_probs[["bill" in text for text in lm.trie.texts()]] -= 30
    assert search(log_probs)[0].text == "bull"


@each_decoder
def test_decoders_can_be_pickled(decoder, lm):
    search, log_probs = decoder(lm, TOKENS), emissions_of("book my room", noise=1)
    expected = search(log_probs)
    assert pickle.loads(pickle.dumps(search))(log_probs) == expected


def test_many_at_once_equals_one_at_a_time(lm):
    search = BeamSearch(lm, TOKENS)
    emissions = [emissions_of(text, 3, seed) for seed, (text, _) in enumerate(SENTENCES[:20])]
    assert search.decode_all(emissions) == [search(each) for each in emissions]


def test_an_open_vocabulary_spells_an_unseen_word(lm):
    log_probs = emissions_of("play the zither", margin=12)
    assert "zither" not in BeamSearch(lm, TOKENS)(log_probs)[0].text
    assert BeamSearch(lm, TOKENS, spelling_cost=2)(log_probs)[0].text == "play the zither"


def test_zero_probabilities(lm):
    certain = np.where(emissions_of("pay a friend") > -1, 0, -np.inf)
    assert BeamSearch(lm, TOKENS)(certain)[0][:3:2] == ("pay a friend", 0)


def test_the_blank_need_not_be_first(lm):
    moved = np.roll(emissions_of("book my room"), -1, axis=1)
    assert BeamSearch(lm, [*TOKENS[1:], "[PAD]"])(moved)[0].text == "book my room"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.transpose, r"shape \(frames, 29 tokens\)"),
        (np.exp, "probabilities; give their natural logs"),
        (lambda values: values * np.nan, "NaN"),
    ],
)
def test_bad_emissions(lm, spoil, message):
    with pytest.raises(InputError, match=message):
        BeamSearch(lm, TOKENS)(spoil(emissions_of("pay")))


PIECES = ["<unk>", "▁pay", "▁my", "▁bill", "▁b", "ill", "i", "ll", "▁zi", "ther", ",", "<blank>"]


def emissions_of_pieces(*said):
    return torch.eye(len(PIECES))[[PIECES.index(piece) for piece in said]].mul(20).log_softmax(1)


@each_decoder
def test_pieces_need_no_blank_between_words_and_punctuation_is_silent(decoder, lm):
    best = decoder(lm, PIECES)(emissions_of_pieces("▁pay", "▁my", ",", "▁bill"))[0]
    assert (best.text, best.am_score) == ("pay my bill", pytest.approx(0, abs=1e-3))


@pytest.mark.parametrize("pieces", [["▁bill"], ["▁b", "ill"], ["▁b", "<blank>", "i", "ll"]])
def test_every_way_to_cut_a_word_is_found(lm, pieces):
    best = BeamSearch(lm, PIECES)(emissions_of_pieces("▁my", *pieces))[0]
    assert (best.text, best.am_score) == ("my bill", pytest.approx(0, abs=1e-3))


def test_pieces_spell_an_unseen_word(lm):
    log_probs = emissions_of_pieces("▁my", "▁zi", "ther")
    assert BeamSearch(lm, PIECES, spelling_cost=1)(log_probs)[0].text == "my zither"


@pytest.mark.parametrize(
    "content",
    [
        "<unk>\n▁the\nre\n<blank>\n",
        "<blk> 3\n<unk> 0\n▁The 1\nre 2\n",
        "<unk>\t0\n▁the\t-0\nre\t-1.5\n<pad>\t0\n",
        "[UNK]\nthe\n##re\n[PAD]\n",
        "<|endoftext|>\nĠthe\nre\n<blank>\n",
    ],
)
def test_files_of_pieces(tmp_path, content):
    (tmp_path / "tokens.txt").write_text(content, encoding="utf-8")
    alphabet = Alphabet.from_file(tmp_path / "tokens.txt")
    assert (alphabet.texts, alphabet.blank) == ({1: " the", 2: "re"}, 3)
    assert alphabet.read_alignment([1, 1, 3, 2, 0, 1]) == "there the"


def test_pieces_without_a_blank_are_refused():
    with pytest.raises(InputError, match="no token is the blank"):
        Alphabet.from_tokens(["<unk>", "▁the", "re"])
