"""The n-gram features of text."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from suc_torch.data.bags import Bags
from suc_torch.lm.trie import ABSENT, Indices, Matches, NgramTrie

PIECE_LENGTHS = (2, 3, 4, 5)
# A request tends to say what it is for early on: "what airlines fly…", "how much is…".
OPENING_LENGTHS = np.array([2, 4, 6, 9])
# Of the three kinds of feature, in their order: word n-grams, pieces, openings.
KIND_WEIGHTS = np.sqrt([0.5, 0.5, 0.25])
MAX_WORDS_REMEMBERED = 2**16


class TextFeatures(BaseModel):
    """Says which word n-grams a sentence has. Every sentence has `<s>`, which serves as a bias.

    Attributes:
        vocabulary: With `keys`, the word n-grams; see `NgramTrie`.
        pieces: Character n-grams, which still match when a word is misheard or new. Where there
            are any, each word also has a feature for each of OPENING_LENGTHS that it is within.
        rarity: The weight of each feature. Without it, features are binary.
        typical_norms: The mean length of a sentence's vector, for each kind of feature.
    """

    vocabulary: list[str]
    keys: list[int]
    pieces: list[str] = []
    rarity: list[float] | None = None
    typical_norms: list[float] = []

    @classmethod
    def binary(cls, sentences: Sequence[str], order: int) -> Self:
        """The paper's features."""
        trie = NgramTrie.from_sentences(sentences, order)
        return cls(vocabulary=trie.vocabulary, keys=trie.longer_keys.tolist())

    @classmethod
    def weighted(cls, sentences: Sequence[str], words_only: bool = False) -> Self:
        """Words, pairs of words, pieces and openings, halfway from binary to normalised TF-IDF.

        Taking the square roots of the IDF and of the norm did well on every corpus tried.
        """
        words = () if words_only else {word for each in sentences for word in each.split()}
        pieces = sorted({piece for word in words for piece in _pieces_of(word)})
        plain = cls.binary(sentences, order=2).model_copy(update={"pieces": pieces})
        bags = plain.count(sentences)
        documents = np.bincount(bags.items, minlength=len(plain))
        rarity = np.sqrt(1 + np.log((1 + len(sentences)) / (1 + documents))) * (documents > 0)
        norms = plain._norms(bags, rarity[bags.items])[0].mean(axis=0)
        return plain.model_copy(update={"rarity": rarity.tolist(), "typical_norms": norms.tolist()})

    def __len__(self) -> int:
        openings = len(OPENING_LENGTHS) * len(self.vocabulary) if self.pieces else 0
        return self._first_opening + openings

    @cached_property
    def trie(self) -> NgramTrie:
        return NgramTrie(self.vocabulary, np.array(self.keys, np.int64))

    def count(self, sentences: Sequence[str]) -> Bags:
        matches = self.trie.match(sentences)
        listed = matches.nodes != ABSENT
        found = [(matches.sentence[listed.nonzero()[1]], matches.nodes[listed])]
        if self.pieces:
            found += [self._find_pieces(sentences), self._find_openings(matches)]
        owners, items = (np.concatenate(column) for column in zip(*found, strict=True))
        bags = Bags.collect(owners, items, len(sentences))
        if self.rarity is None:
            return bags._replace(counts=np.ones_like(bags.counts))
        values = self._rarity[bags.items]
        norms, groups = self._norms(bags, values)
        scales = KIND_WEIGHTS / np.sqrt(norms * self.typical_norms).clip(min=1)
        return bags._replace(counts=values * scales.astype(np.float32).ravel()[groups])

    def names(self, words: Iterable[str]) -> list[str]:
        """The text of each feature. A piece goes by the first of `words` that has it."""
        owners = {piece: word for word in reversed(list(words)) for piece in _pieces_of(word)}
        pieces = [owners.get(piece, piece) for piece in self.pieces]
        openings = self.vocabulary * len(OPENING_LENGTHS) if self.pieces else []
        return self.trie.texts() + pieces + openings

    def _norms(self, bags: Bags, values: NDArray[np.floating]) -> tuple[np.ndarray, Indices]:
        """The norms, (sentences, kinds), and the flat position of each value's among them."""
        groups = len(KIND_WEIGHTS) * bags.owners + (bags.items >= len(self.trie))
        groups += bags.items >= self._first_opening
        squares = np.bincount(groups, values * values, len(KIND_WEIGHTS) * bags.size)
        return np.sqrt(squares).reshape(-1, len(KIND_WEIGHTS)), groups

    def _find_pieces(self, sentences: Sequence[str]) -> tuple[Indices, Indices]:
        # As bytes, the pieces of a whole corpus are joined without a Python loop over them.
        look_up = self._packed_pieces.__getitem__
        packed = [b"".join(map(look_up, set(each.split()))) for each in sentences]
        sizes = np.fromiter(map(len, packed), np.int64, len(packed)) // 4
        pieces = np.frombuffer(b"".join(packed), np.int32).astype(np.int64)
        return np.repeat(np.arange(len(sentences)), sizes), pieces

    def _find_openings(self, matches: Matches) -> tuple[Indices, Indices]:
        nodes, sentence, is_start = matches
        places = np.arange(len(sentence)) - np.flatnonzero(is_start)[sentence]
        is_word = ~(is_start | np.roll(is_start, -1))
        lengths, at = ((places <= OPENING_LENGTHS[:, None]) & is_word).nonzero()
        return sentence[at], self._first_opening + lengths * len(self.vocabulary) + nodes[0, at] - 1

    @property
    def _first_opening(self) -> int:
        return len(self.trie) + len(self.pieces)

    @cached_property
    def _packed_pieces(self) -> "_PackedPieces":
        return _PackedPieces({piece: n for n, piece in enumerate(self.pieces, len(self.trie))})

    @cached_property
    def _rarity(self) -> NDArray[np.float32]:
        return np.array(self.rarity, np.float32)


class _PackedPieces(dict[str, bytes]):
    """The numbers of each word's pieces, as int32, worked out when the word is first met."""

    def __init__(self, numbers: dict[str, int]) -> None:
        self.numbers = numbers

    def __missing__(self, word: str) -> bytes:
        if len(self) >= MAX_WORDS_REMEMBERED:
            self.clear()
        known = [self.numbers[piece] for piece in _pieces_of(word) if piece in self.numbers]
        self[word] = packed = np.array(known, np.int32).tobytes()
        return packed


def _pieces_of(word: str) -> set[str]:
    padded = f" {word} "
    return {padded[at : at + n] for n in PIECE_LENGTHS for at in range(len(padded) - n + 1)}
