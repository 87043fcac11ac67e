"""The n-gram features of text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from suc_torch.compiled import compiled, hot
from suc_torch.data.bags import Bags, Counts, Items, Starts
from suc_torch.data.sentences import Sentences
from suc_torch.lm.trie import ABSENT, END, START, UNKNOWN, Indices, NgramTrie

PIECE_LENGTHS = (2, 3, 4, 5)
# A request tends to say what it is for early on: "what airlines fly…", "how much is…".
OPENING_LENGTHS = (2, 4, 6, 9)
# Of the three kinds of feature, in their order: word n-grams, pieces, openings.
KIND_WEIGHTS = np.sqrt([0.5, 0.5, 0.25])
# Past this many, the rarest are left out, so that no table of weights grows with the corpus.
MAX_FEATURES = 2**17
MAX_WORDS_REMEMBERED = 2**16
LONGEST_WORD_REMEMBERED = 64
# Marks the name of a feature of the prompt.
CONTEXT = "context: "


class TextFeatures(BaseModel):
    """Says which word n-grams a sentence has. Every sentence has `<s>`, which serves as a bias.

    Attributes:
        vocabulary: With `keys`, the word n-grams; see `NgramTrie`.
        pieces: Character n-grams, which still match when a word is misheard or new. Where there
            are any, each word is also a candidate for each of OPENING_LENGTHS that it is within.
        kept: Which of all those candidates are features, in order.
        idf: The weight of each feature. Without it, features are binary.
        typical_norms: The mean length of a sentence's vector, for each kind of feature.
    """

    vocabulary: list[str]
    keys: list[int]
    pieces: list[str]
    kept: list[int]
    idf: list[float] = []
    typical_norms: list[float] = []

    @classmethod
    def binary(cls, sentences: Sequence[str], order: int) -> Self:
        """The paper's features."""
        return cls._commonest(Sentences.of(sentences), order, pieces=[])[0]

    @classmethod
    def weighted(cls, sentences: Sequence[str], words_only: bool = False) -> Self:
        """Words, pairs of words, pieces and openings, halfway from binary to normalised TF-IDF.

        Taking the square roots of the IDF and of the norm did well on every corpus tried.
        """
        sentences = Sentences.of(sentences)
        words = () if words_only else sentences.words.distinct
        pieces = sorted({piece for word in words for piece in _pieces_of(word)})
        plain, documents = cls._commonest(sentences, 2, pieces)
        idf = np.sqrt(1 + np.log((1 + len(sentences)) / (1 + documents)))
        bags, kinds = plain.count(sentences), range(len(KIND_WEIGHTS))
        norms = [np.sqrt(bags.sum(idf**2 * (plain._kinds == kind))).mean() for kind in kinds]
        return cls.model_validate(
            plain.model_dump() | {"idf": idf.tolist(), "typical_norms": norms}
        )

    @classmethod
    def _commonest(
        cls, sentences: Sentences, order: int, pieces: list[str]
    ) -> tuple[Self, Indices]:
        """Binary features, and how many of the sentences have each."""
        trie = NgramTrie.from_sentences(sentences, order)
        known = {"vocabulary": trie.vocabulary, "keys": trie.longer_keys.tolist(), "pieces": pieces}
        candidates = len(trie) + len(pieces) + len(OPENING_LENGTHS) * len(trie.vocabulary)
        every = cls.model_validate(known | {"kept": list(range(candidates))})
        documents = np.bincount(every.count(sentences).items)
        commonest = np.argsort(-documents, kind="stable")[:MAX_FEATURES]
        kept = np.sort(commonest[documents[commonest] > 0])
        return cls.model_validate(known | {"kept": kept.tolist()}), documents[kept]

    def __len__(self) -> int:
        return len(self.kept)

    def count(self, sentences: Sequence[str]) -> Bags:
        sentences = Sentences.of(sentences)
        nodes, starts = self._trie.match(sentences)
        words = sentences.words
        # As bytes, the pieces of all the words are joined without a Python loop over them.
        packed = list(map(self._packed_pieces.__getitem__, words.distinct)) if self.pieces else []
        piece_starts = np.fromiter(accumulate(map(len, packed), initial=0), np.int64) >> 2
        pieces = np.frombuffer(b"".join(packed), np.int32)
        bags = _find(
            nodes, starts, words.numbers, piece_starts, pieces, self._columns, self._first_opening
        )
        if self.idf:
            is_known = nodes[0] != self._trie.word_ids[UNKNOWN] + 1
            _weigh(*bags, *self._weighting, is_known, starts)
        return Bags(*bags)

    def names(self, words: Iterable[str]) -> list[str]:
        """The text of each feature. A piece goes by the first of `words` that has it."""
        owners = {piece: word for word in reversed(list(words)) for piece in _pieces_of(word)}
        pieces = [owners.get(piece, piece) for piece in self.pieces]
        names = self._trie.texts() + pieces + self.vocabulary * len(OPENING_LENGTHS)
        return [names[candidate] for candidate in self.kept]

    @cached_property
    def _trie(self) -> NgramTrie:
        return NgramTrie(self.vocabulary, np.array(self.keys, np.int64))

    @cached_property
    def _first_opening(self) -> int:
        return len(self._trie) + len(self.pieces)

    @cached_property
    def _columns(self) -> Items:
        """The feature of each candidate, or ABSENT."""
        candidates = self._first_opening + len(OPENING_LENGTHS) * len(self.vocabulary)
        columns = np.full(candidates, ABSENT, np.int32)
        columns[self.kept] = np.arange(len(self))
        return columns

    @cached_property
    def _kinds(self) -> NDArray[np.uint8]:
        firsts = [len(self._trie), self._first_opening]
        return np.searchsorted(firsts, self.kept, side="right").astype(np.uint8)

    @cached_property
    def _weighting(self) -> tuple[Counts, NDArray[np.uint8], NDArray[np.float64]]:
        # Compiled code trusts these sizes, and they may come from a damaged file.
        idf = np.array(self.idf, np.float32).reshape(len(self))
        return idf, self._kinds, np.reshape(self.typical_norms, len(KIND_WEIGHTS))

    @cached_property
    def _packed_pieces(self) -> _PackedPieces:
        return _PackedPieces({piece: n for n, piece in enumerate(self.pieces, len(self._trie))})


def ngram_leads(
    row: Bags, names: Sequence[str], classify: Callable[[Bags], Counts], winner: int, rival: int
) -> dict[str, float]:
    """What each feature of one bag adds to a linear classifier's lead of `winner` over `rival`."""
    scores = classify(row._replace(starts=np.arange(len(row.items) + 1)))
    leads: dict[str, float] = defaultdict(float)
    for feature, lead in zip(row.items, scores[:, winner] - scores[:, rival], strict=True):
        leads[names[feature]] += float(lead)
    # The ends of a sentence are in every sentence, so they are only the classes' biases.
    return {k: lead for k, lead in leads.items() if k.removeprefix(CONTEXT) not in (START, END)}


class _PackedPieces(dict[str, bytes]):
    """The numbers of each word's pieces, as int32, worked out when the word is first met."""

    def __init__(self, numbers: dict[str, int]) -> None:
        self.numbers = numbers

    def __missing__(self, word: str) -> bytes:
        if len(self) >= MAX_WORDS_REMEMBERED:
            self.clear()
        known = sorted(self.numbers[piece] for piece in _pieces_of(word) if piece in self.numbers)
        packed = np.array(known, np.int32).tobytes()
        if len(word) <= LONGEST_WORD_REMEMBERED:
            self[word] = packed
        return packed


def _pieces_of(word: str) -> set[str]:
    padded = f" {word} "
    return {padded[at : at + n] for n in PIECE_LENGTHS for at in range(len(padded) - n + 1)}


@compiled
def _find(
    nodes: Indices,
    starts: Starts,
    words: Indices,
    piece_starts: Starts,
    pieces: Items,
    columns: Items,
    first_opening: int,
) -> tuple[Starts, Items, Counts]:
    """Binary features, from the `Matches` of some sentences and the pieces of their `words`."""
    vocabulary = (len(columns) - first_opening) // len(OPENING_LENGTHS)
    has_pieces, most = len(piece_starts) > 1, nodes.size
    for word in words[: len(words) * has_pieces]:
        most += len(OPENING_LENGTHS) + piece_starts[word + 1] - piece_starts[word]
    bags, items = np.zeros(len(starts), np.int64), np.empty(most, np.int32)
    is_taken = np.zeros(len(columns) + 1, np.bool_)
    is_taken[ABSENT] = True
    for sentence in range(len(starts) - 1):
        first, stop, end = starts[sentence], starts[sentence + 1], bags[sentence]
        for position in range(first, stop):
            for level in range(len(nodes)):
                items[end] = nodes[level, position]
                end += items[end] != ABSENT
            if has_pieces and first < position < stop - 1:
                word = words[position - 2 * sentence - 1]
                for piece in pieces[piece_starts[word] : piece_starts[word + 1]]:
                    items[np.uint64(end)] = piece
                    end += 1
                for number, length in enumerate(OPENING_LENGTHS):
                    items[end] = first_opening + number * vocabulary + nodes[0, position] - 1
                    end += position - first <= length
        bags[sentence + 1] = _keep_features(items, bags[sentence], end, columns, is_taken)
    return bags, items[: bags[-1]], np.ones(bags[-1], np.float32)


@hot
def _keep_features(
    items: Items, first: int, stop: int, columns: Items, is_taken: NDArray[np.bool_]
) -> int:
    """Replace the candidates from `first` with their distinct features, and return their end."""
    own, size = items[first:stop], np.uint64(0)
    for candidate in own:
        column = columns[np.uint32(candidate)]
        own[size] = column
        # Without a branch, which would often be mispredicted. The last flag is that of ABSENT.
        size += np.uint64(not is_taken[column])
        is_taken[column] = True
    for column in own[:size]:
        is_taken[np.uint32(column)] = False
    return first + len(own[:size])


@compiled
def _weigh(
    starts: Starts,
    items: Items,
    counts: Counts,
    idf: Counts,
    kinds: NDArray[np.uint8],
    typical_norms: NDArray[np.float64],
    is_known: NDArray[np.bool_],
    positions: Starts,
) -> None:
    """Unknown words shrink a sentence's vector, so an out-of-scope request gets less confidence."""
    scales = np.empty(len(KIND_WEIGHTS))
    for sentence in range(len(starts) - 1):
        own = slice(starts[sentence], starts[sentence + 1])
        values, features = counts[own], items[own].view(np.uint32)
        ngrams = pieces = openings = np.float32(0)
        for at, feature in enumerate(features):
            value, kind = idf[feature], kinds[feature]
            values[at], square = value, value * value
            ngrams += square * (kind == 0)
            pieces += square * (kind == 1)
            openings += square * (kind == 2)
        known_share = is_known[positions[sentence] : positions[sentence + 1]].mean()
        for kind, squares in enumerate((ngrams, pieces, openings)):
            norm = max(1, np.sqrt(np.sqrt(squares) * typical_norms[kind]))
            scales[kind] = known_share * KIND_WEIGHTS[kind] / norm
        for at, feature in enumerate(features):
            values[at] *= scales[kinds[feature]]
