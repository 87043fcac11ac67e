"""A set of n-grams, as a trie in flat arrays."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
ROOT, ABSENT = 0, -1

Indices = NDArray[np.int64]


class Matches(NamedTuple):
    """The n-grams of some sentences, laid end to end with their `<s>` and `</s>`.

    Attributes:
        nodes: (order, positions). Row k has the (k + 1)-gram that ends at each position, or ABSENT.
        sentence: (positions,) The sentence that each position belongs to.
        is_start: (positions,) Where `<s>` stands.
    """

    nodes: Indices
    sentence: Indices
    is_start: NDArray[np.bool_]


class NgramTrie:
    """Numbers n-grams, so that their parameters can be rows of a tensor.

    Node 0 is the empty n-gram and node `w + 1` is word `w`. Each n-gram has the key
    `parent * len(vocabulary) + last word`, and nodes are numbered in the order of their keys.
    So a look-up is one binary search, and the children of a node are adjacent.

    Args:
        vocabulary: As `make_vocabulary` returns it.
        keys: The sorted keys of the bigrams and longer n-grams.
    """

    def __init__(self, vocabulary: Sequence[str], keys: Indices | None = None) -> None:
        self.vocabulary = list(vocabulary)
        self.word_ids = {word: index for index, word in enumerate(vocabulary)}
        self.keys = np.arange(ABSENT, len(vocabulary))
        if keys is not None:
            self.keys = np.concatenate([self.keys, keys])
        self.parents, self.words = np.divmod(self.keys, len(vocabulary))
        self.levels = [slice(1, len(vocabulary) + 1)]
        while (start := self.levels[-1].stop) < len(self):
            self.levels.append(slice(start, int(np.searchsorted(self.parents, start))))
            if self.levels[-1].stop <= start:
                raise ValueError("an n-gram's parent does not come before it")

    @classmethod
    def from_sentences(cls, sentences: Sequence[str], order: int) -> Self:
        """Every n-gram of the sentences, up to `order` words long."""
        trie = cls(make_vocabulary(word for sentence in sentences for word in sentence.split()))
        for _ in range(order - 1):
            nodes, _, is_start = trie.match(sentences)
            parents, words = nodes[-1, :-1], nodes[0, 1:] - 1
            within_sentence = (parents != ABSENT) & ~is_start[1:]
            trie = trie.extended(parents[within_sentence], words[within_sentence])
        return trie

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def longer_keys(self) -> Indices:
        """What the constructor needs, beside the vocabulary."""
        return self.keys[self.levels[0].stop :]

    def extended(self, parents: Indices, words: Indices) -> Self:
        """This trie with one more level. Its nodes keep their numbers."""
        new_keys = np.unique(parents * len(self.vocabulary) + words)
        return type(self)(self.vocabulary, np.concatenate([self.longer_keys, new_keys]))

    def child(self, parents: Indices, words: Indices) -> Indices:
        """The node of each parent followed by its word; ABSENT if it, or the parent, is."""
        keys = parents * len(self.vocabulary) + words
        nodes = np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        return np.where((self.keys[nodes] == keys) & (parents != ABSENT), nodes, ABSENT)

    def match(self, sentences: Sequence[str]) -> Matches:
        """Find every listed n-gram in the sentences. Unlisted words count as `<unk>`."""
        lengths = 2 + np.fromiter(map(len, map(str.split, sentences)), np.int64, len(sentences))
        tokens = "".join([f"{START} {sentence} {END} " for sentence in sentences]).split()
        ids = map(self.word_ids.get, tokens, repeat(self.word_ids[UNKNOWN]))
        words = np.fromiter(ids, np.int64, lengths.sum())
        is_start = np.zeros(len(words), bool)
        is_start[lengths.cumsum() - lengths] = True

        nodes = np.full((self.order, len(words)), ABSENT)
        nodes[0] = words + 1
        for level in range(1, self.order):
            parents = np.where(is_start[1:], ABSENT, nodes[level - 1, :-1])
            nodes[level, 1:] = self.child(parents, words[1:])
        return Matches(nodes, np.repeat(np.arange(len(lengths)), lengths), is_start)

    @cached_property
    def suffixes(self) -> Indices:
        """Where each n-gram backs off to: its longest proper suffix that is listed."""
        suffixes = np.full(len(self), ROOT)
        for level in self.levels[1:]:
            nodes = np.arange(level.start, level.stop)
            contexts = suffixes[self.parents[nodes]]
            while len(nodes):
                suffixes[nodes] = self.child(contexts, self.words[nodes])
                unlisted = suffixes[nodes] == ABSENT
                nodes, contexts = nodes[unlisted], suffixes[contexts[unlisted]]
        return suffixes

    @cached_property
    def first_children(self) -> Indices:
        """The children of node n are those from `first_children[n]` to `first_children[n + 1]`."""
        return np.searchsorted(self.parents, np.arange(len(self) + 1))

    def nodes_in(self, larger: "NgramTrie") -> Indices:
        """The number that each node has in a trie that holds all these n-grams."""
        words = np.array([larger.word_ids[word] for word in self.vocabulary])
        nodes = np.full(len(self), ROOT)
        for level in self.levels:
            nodes[level] = larger.child(nodes[self.parents[level]], words[self.words[level]])
        return nodes

    def texts(self) -> list[str]:
        """The words of each node."""
        texts = ["", *self.vocabulary]
        longer = slice(len(texts), None)
        for parent, word in zip(
            self.parents[longer].tolist(), self.words[longer].tolist(), strict=True
        ):
            texts.append(f"{texts[parent]} {self.vocabulary[word]}")
        return texts


def make_vocabulary(words: Iterable[str]) -> list[str]:
    """Add the special words, and sort: the beam search needs words of one prefix side by side."""
    return sorted({*words, START, END, UNKNOWN}, key=lambda word: (word.lower(), word))
