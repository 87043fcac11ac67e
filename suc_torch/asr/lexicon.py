"""The words that the beam search can spell, as a tree of letters."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.alphabet import Alphabet
from suc_torch.errors import InputError
from suc_torch.lm.trie import END, START, UNKNOWN

# A node stands for a prefix. The words that begin with it are `first_word:stop_word` of the
# vocabulary, and those before `stop_complete` are the prefix itself.
NODE = np.dtype(
    [
        ("token", np.int32),
        ("first_child", np.int32),
        ("stop_child", np.int32),
        ("first_word", np.int32),
        ("stop_complete", np.int32),
        ("stop_word", np.int32),
        ("is_unknown", np.bool_),
    ],
    align=True,
)
BETWEEN_WORDS = 0


def spellings(vocabulary: Sequence[str], alphabet: Alphabet) -> dict[int, list[int]]:
    """The tokens of each word that the alphabet can spell, by the word's number."""
    letters = alphabet.letters
    spelt = {
        index: [letters[letter] for letter in word.lower()]
        for index, word in enumerate(vocabulary)
        if word not in (START, END, UNKNOWN) and set(word.lower()) <= letters.keys()
    }
    if not spelt:
        raise InputError(
            f"the acoustic model's letters ({''.join(sorted(letters))[:60]}) "
            "spell no word of the language model"
        )
    return spelt


def build_lexicon(
    vocabulary: Sequence[str], alphabet: Alphabet, open_vocabulary: bool
) -> NDArray[np.void]:
    """Number the prefixes breadth first, from the empty one, BETWEEN_WORDS.

    An open vocabulary adds one node for each letter. These follow the root and one another,
    and each may end the word `<unk>`.
    """
    spelt = spellings(vocabulary, alphabet)
    unknown = vocabulary.index(UNKNOWN)
    free_letters = list(alphabet.letters.values()) if open_vocabulary else []
    first_prefix = 1 + len(free_letters)

    nodes = []
    prefixes = [(alphabet.delimiter, 0, list(spelt))]
    for token, length, words in prefixes:  # The list grows as it is walked.
        first_child = len(free_letters) + len(prefixes)
        longer = [(spelt[word][length], word) for word in words if len(spelt[word]) > length]
        for next_token, group in groupby(longer, key=lambda pair: pair[0]):
            prefixes.append((next_token, length + 1, [word for _, word in group]))
        children = (first_child if length else 1, len(free_letters) + len(prefixes))
        stop_complete = words[0] + len(words) - len(longer)
        nodes.append((token, *children, words[0], stop_complete, words[-1] + 1, False))
    nodes[1:1] = [
        (token, 1, first_prefix, unknown, unknown + 1, unknown + 1, True) for token in free_letters
    ]
    return np.array(nodes, NODE)


def unigram_look_ahead(
    lexicon: NDArray[np.void], log_probs: NDArray[np.float32]
) -> NDArray[np.float32]:
    """The best unigram log-probability that each node can lead to."""
    unigrams = np.append(log_probs[1 : lexicon["stop_word"].max() + 1], np.float32(0))
    # Backwards, since reduceat also runs over any gap between one range and the next.
    ranges = np.stack([lexicon["first_word"], lexicon["stop_word"]], axis=1)[::-1]
    return np.maximum.reduceat(unigrams, ranges.ravel())[::2][::-1].copy()
