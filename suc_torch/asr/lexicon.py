"""The words that the beam search can spell, as a graph of tokens.

With letters it is a tree. Pieces reach the same prefix in several ways, and every way is in it.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.alphabet import Alphabet
from suc_torch.errors import InputError
from suc_torch.lm.trie import END, START, UNKNOWN

# A node stands for a prefix, and the token that ended it. The words that begin with the prefix are
# `first_word:stop_word` of the vocabulary, and those before `stop_complete` are the prefix itself.
NODE = np.dtype(
    [
        ("token", np.int32),
        ("first_child", np.int32),
        ("stop_child", np.int32),
        ("first_word", np.int32),
        ("stop_complete", np.int32),
        ("stop_word", np.int32),
        ("unknown_letters", np.int16),
        ("is_unknown", np.bool_),
    ],
    align=True,
)
BETWEEN_WORDS = 0


def spellable_words(vocabulary: Sequence[str], alphabet: Alphabet) -> dict[int, str]:
    """By number, each word whose letters the alphabet has, as its tokens would write it."""
    letters = set(alphabet.letters)
    written = {
        index: alphabet.written(word)
        for index, word in enumerate(vocabulary)
        if word not in (START, END, UNKNOWN) and letters.issuperset(word.lower())
    }
    if not written:
        raise InputError(
            f"the acoustic model's letters ({''.join(sorted(letters))[:60]}) "
            "spell no word of the language model"
        )
    return written


def build_lexicon(
    vocabulary: Sequence[str], alphabet: Alphabet, open_vocabulary: bool
) -> NDArray[np.void]:
    """The first node, BETWEEN_WORDS, is the empty prefix.

    An open vocabulary adds one node for each token. These come next, follow the root and one
    another, and may end the word `<unk>`.
    """
    words = _words_below(spellable_words(vocabulary, alphabet))
    children = _children(list(words), alphabet)
    # Those that go on with a word, and then those that start one. A letter can do both.
    free = sorted(alphabet.texts.items(), key=lambda pair: pair[1][0] == " ") * open_vocabulary
    stop_inner = 1 + sum(text[0] != " " for _, text in free)
    bounds = list(accumulate((len(children[prefix]) for prefix in words), initial=1 + len(free)))
    below = {
        prefix: (*bounds[n : n + 2], *words[prefix], 0, False) for n, prefix in enumerate(words)
    }

    unknown = vocabulary.index(UNKNOWN)
    nodes = [(alphabet.delimiter, stop_inner if alphabet.has_pieces else 1, *below[""][1:])]
    for token, text in free:
        letters = len(text.strip())
        nodes.append(
            (token, 1, stop_inner, unknown, unknown + bool(letters), unknown + 1, letters, True)
        )
    nodes += [(token, *below[longer]) for prefix in words for token, longer in children[prefix]]
    return np.array(nodes, NODE)


def _words_below(written: dict[int, str]) -> dict[str, list[int]]:
    """The `first_word`, `stop_complete` and `stop_word` of each prefix of some sorted words."""
    ranges: dict[str, list[int]] = {}
    for index, text in written.items():
        for length in range(len(text) + 1):
            ranges.setdefault(text[:length], [index, index, index])[2] = index + 1
        ranges[text][1] = index + 1
    return ranges


def _children(prefixes: list[str], alphabet: Alphabet) -> dict[str, list[tuple[int, str]]]:
    """Of each prefix: the tokens that can follow it, and the prefixes that they make."""
    children, columns = defaultdict(list), alphabet.columns
    longest = max(map(len, columns))
    for prefix in prefixes:
        for cut in range(max(0, len(prefix) - longest), len(prefix)):
            for token in columns.get(prefix[cut:], ()):
                children[prefix[:cut]].append((token, prefix))
    return children


def unigram_look_ahead(
    lexicon: NDArray[np.void], log_probs: NDArray[np.float32]
) -> NDArray[np.float32]:
    """The best unigram log-probability that each node can lead to."""
    unigrams = np.append(log_probs[1 : lexicon["stop_word"].max() + 1], np.float32(0))
    # Backwards, since reduceat also runs over any gap between one range and the next.
    ranges = np.stack([lexicon["first_word"], lexicon["stop_word"]], axis=1)[::-1]
    return np.maximum.reduceat(unigrams, ranges.ravel())[::2][::-1].copy()
