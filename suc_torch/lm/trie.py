"""A set of n-grams, as a trie in flat arrays."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from suc_torch.compiled import compiled, hot
from suc_torch.data.bags import Indices
from suc_torch.data.sentences import Sentences

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
ROOT, ABSENT = 0, -1


class Matches(NamedTuple):
    """The n-grams of some sentences, laid end to end with their `<s>` and `</s>`.

    Attributes:
        nodes: (order, positions). Row k has the (k + 1)-gram that ends at each position, or ABSENT.
        starts: Sentence s has the positions `starts[s]:starts[s + 1]`.
    """

    nodes: Indices
    starts: Indices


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
        sentences = Sentences.of(sentences)
        trie = cls(make_vocabulary(sentences.words.distinct))
        for _ in range(order - 1):
            nodes, starts = trie.match(sentences)
            parents, words = nodes[-1, :-1], nodes[0, 1:] - 1
            within_sentence = parents != ABSENT
            within_sentence[starts[1:-1] - 1] = False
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
        keys = np.sort(parents * len(self.vocabulary) + words)
        new_keys = keys[np.diff(keys, prepend=ABSENT) > 0]  # np.unique hashes, which is slower.
        return type(self)(self.vocabulary, np.concatenate([self.longer_keys, new_keys]))

    def child(self, parents: Indices, words: Indices) -> Indices:
        """The node of each parent followed by its word; ABSENT if it, or the parent, is."""
        keys = parents * len(self.vocabulary) + words
        nodes = np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        return np.where((self.keys[nodes] == keys) & (parents != ABSENT), nodes, ABSENT)

    def unknown_letters(self, sentences: Sequence[str]) -> Indices:
        """How many letters of each sentence are in words that the vocabulary lacks."""
        known, words = self.word_ids, Sentences.of(sentences).words
        return words.sum([0 if word in known else len(word) for word in words.distinct])

    def match(self, sentences: Sequence[str]) -> Matches:
        """Find every listed n-gram in the sentences. Unlisted words count as `<unk>`."""
        ids, words = self.word_ids, Sentences.of(sentences).words
        numbers = words.look_up(ids, ids[UNKNOWN])
        markers = ids[START], ids[END]
        return Matches(
            *_match(numbers, words.starts, *markers, self.words, self.first_children, self.order)
        )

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

    def nodes_in(self, larger: NgramTrie) -> Indices:
        """The number that each node has in a trie with all these words, or ABSENT."""
        words = np.array([larger.word_ids[word] for word in self.vocabulary])
        nodes = np.full(len(self), ROOT)
        for level in self.levels:
            nodes[level] = larger.child(nodes[self.parents[level]], words[self.words[level]])
        return nodes

    def text(self, node: int) -> str:
        return (
            ""
            if node == ROOT
            else f"{self.text(self.parents[node])} {self.vocabulary[self.words[node]]}".lstrip()
        )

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


@hot
def first_child_from(words: Indices, first_children: Indices, node: int, word: int) -> int:
    """The first child of `node` whose word is not before `word`; or the end of its children."""
    low, high = first_children[node], first_children[node + 1]
    while low < high:
        middle = (low + high) >> 1
        if words[middle] < word:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def _match(
    said: Indices,
    starts: Indices,
    start_word: int,
    end_word: int,
    words: Indices,
    first_children: Indices,
    order: int,
) -> tuple[Indices, Indices]:
    positions = starts + 2 * np.arange(len(starts))
    nodes = np.full((order, positions[-1]), ABSENT)
    for sentence in range(len(starts) - 1):
        first, stop = positions[sentence], positions[sentence + 1]
        nodes[0, first] = start_word + 1
        for position in range(first + 1, stop):
            word = said[position - 2 * sentence - 1] if position < stop - 1 else end_word
            nodes[0, position] = word + 1
            for level in range(1, order):
                parent = nodes[level - 1, position - 1]
                if parent != ABSENT:
                    child = first_child_from(words, first_children, parent, word)
                    if child < first_children[parent + 1] and words[child] == word:
                        nodes[level, position] = child
    return nodes, positions
