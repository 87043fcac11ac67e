import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from suc_torch import InputError
from suc_torch.data.text import Normaliser
from suc_torch.lm.whole_sentence import causal, counts
from suc_torch.lm.whole_sentence.causal import CausalLM, prefix_trees
from suc_torch.lm.whole_sentence.features import SentenceFeatures
from suc_torch.lm.whole_sentence.sentence import Sentence
from suc_torch.pretrained import Checkpoint

LIST = ["i saw the red door", "i saw the read door", "i saw the", "eye saw the red door", ""]


def measure(choices, *originals, **options):
    features = SentenceFeatures(choices, **options)
    values = features(list(map(Normaliser(), originals)), originals)
    return [{n: v for n, v in zip(features.names, row, strict=True) if v} for row in values]


def occurrences(sentence, word):
    return sentence.split().count(word)


@pytest.mark.parametrize(
    ("family", "text", "expected"),
    [
        ("pronoun_repetitions", "He said he's sure of him and her", {"repeated pronoun": 2}),
        (
            "word_repetitions",
            "the zither and the zither of the band",
            {"repeated top word": 2, "repeated rare word": 1},
        ),
        ("stem_repetitions", "banks bank banking bank", {"repeated stem": 2}),
        ("tags", "the old dogs saw the door", {"DT": 2, "JJ": 1, "NNS": 1, "VBD": 1, "NN": 1}),
        ("verb_phrases", "he has not been sitting where she sat", {"verb phrase": 2}),
        (
            "noises",
            "[NOISE] so [laughter] <sil> [cough] <unk>",
            {"noise": 2, "laugh": 1, "pause": 1},
        ),
        ("unknown_words", "<UNK> so @REJECT@ [noise]", {"unknown word": 2}),
        (
            "tense_pairs",
            "he has been sitting where she sat and she ate",
            {"VBG … VBD": 1, "VBD … VBD": 1},
        ),
        ("preposition_pairs", "from here right to there", {"from … to": 1}),
        ("determiner_pairs", "a dog saw the cat on the mat", {"a … the": 1, "the … the": 1}),
        ("rare_words", "the qzxwv house", {"non-word": 1}),
        ("letters", "Pay my bill!", {"letters": 9}),
    ],
)
def test_each_family(family, text, expected):
    assert measure({family: True}, text, "") == [expected, {}]


def test_the_tagger_heeds_context():
    assert Sentence("they have walked and will book it").tags[2::3] == ["VBN", "VB"]


def test_the_papers_sizes():
    assert len(set(counts.TAGS)) == 26
    assert len(counts.COUNTED["tense_pairs"].names) == 36


def test_word_frequency_follows_the_language():
    english, german, unknown = (
        measure({"word_frequency": True}, "und", language=code)[0] for code in ("en", "de", "sw")
    )
    assert german["word frequency"] > 7 > 4 > english["word frequency"]
    assert unknown == {}


def test_a_users_function_with_an_argument():
    choice = {"_target_": f"{__name__}.occurrences", "word": "the"}
    assert measure({"mine": choice}, "The cat, the dog") == [{"mine": 2}]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"tagz": True}, "features.tagz is none of .*tags"),
        ({"tags": "yes"}, "true or false"),
        ({"causal_lm": True}, "a Hugging Face name"),
        ({"mine": {"_target_": "no_such.module"}}, "cannot use no_such.module"),
        ({"mine": {"_target_": f"{__name__}.occurrences"}}, "features.mine, on 'nan': TypeError"),
        ({"mine": {"_target_": "builtins.float"}}, "nan is not a usable number"),
    ],
)
def test_bad_choices(choices, message):
    with pytest.raises(InputError, match=message):
        measure(choices, "nan")


def test_values_are_cached_and_a_damaged_entry_is_rebuilt(tmp_path, monkeypatch):
    first = measure({"tags": True}, *LIST, cache_dir=tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(counts.CountedFamily, "__call__")
        assert measure({"tags": True}, *LIST, cache_dir=tmp_path) == first
    (entry,) = tmp_path.rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:99])
    assert measure({"tags": True}, *LIST, cache_dir=tmp_path) == first
    assert measure({"tags": True}, *LIST[::-1], cache_dir=tmp_path) == first[::-1]


@given(st.lists(st.lists(st.integers(0, 2), min_size=2, max_size=6).map(tuple), min_size=1))
def test_a_tree_holds_each_prefix_once_and_shows_a_node_only_its_ancestors(sentences):
    assert all(len(each.tokens) <= 5 for each in prefix_trees(sentences, size=5))
    (tree,) = prefix_trees(sentences, size=10_000)
    depths, visible = tree.layout()
    seen = [tuple(np.array(tree.tokens)[row]) for row in visible.numpy()]
    assert seen == sorted({each[:end] for each in sentences for end in range(1, len(each))})
    assert depths.tolist() == [len(prefix) - 1 for prefix in seen]


def plain_scores(lm, network):
    with torch.no_grad():
        inputs = [torch.tensor([tokens]) for tokens in lm.tokenise(LIST)]
        return [-network(x, labels=x).loss.item() * (x.shape[1] - 1) for x in inputs]


@pytest.mark.parametrize("tree_size", [6, 256])
def test_shared_prefixes_score_as_whole_sentences_do(monkeypatch, tree_size):
    monkeypatch.setattr(causal, "TREE_SIZE", tree_size)
    lm = CausalLM(Checkpoint("lm", "distilbert/distilgpt2"))
    scores = lm(LIST)[:, 0]
    assert lm._reads_trees
    assert scores[0] > scores[1]
    # The tolerance is bfloat16's.
    expected = plain_scores(lm, lm.checkpoint.load("AutoModelForCausalLM"))
    np.testing.assert_allclose(scores, expected, atol=0.3)


def test_a_network_that_cannot_read_trees(tmp_path):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    torch.manual_seed(0)
    config = transformers.BloomConfig(
        vocab_size=len(tokenizer), hidden_size=8, n_head=2, initializer_range=0.5
    )
    network = transformers.BloomForCausalLM(config).eval()
    for part in (tokenizer, network):
        part.save_pretrained(tmp_path)
    lm = CausalLM(Checkpoint("lm", str(tmp_path)))
    np.testing.assert_allclose(lm(LIST)[:, 0], plain_scores(lm, network), rtol=0.01)


def test_coherence():
    related, unrelated, short = measure(
        {"coherence": "sentence-transformers/all-MiniLM-L6-v2"},
        "the violin and the cello in the orchestra",
        "the violin and the cement in the orchard",
        "the violin",
    )
    assert related["coherence"] > unrelated["coherence"] + 0.1
    assert short == {}
