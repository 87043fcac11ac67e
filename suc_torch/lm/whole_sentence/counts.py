"""The features that need no neural model: those of the paper, and word frequency.

Each function yields the name of a feature once for each time that the sentence has it.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suc_torch.lm.whole_sentence.sentence import Sentence

PRONOUNS = {
    form: forms.split()[0]
    for forms in (
        "i me my mine myself",
        "you your yours yourself yourselves",
        "he him his himself",
        "she her hers herself",
        "it its itself",
        "we us our ours ourselves",
        "they them their theirs themselves",
    )
    for form in forms.split()
}
TENSES = ("VB", "VBP", "VBN", "VBZ", "VBG", "VBD")
TAGS = (
    *("CC", "CD", "DT", "EX", "IN", "JJ", "JJR", "JJS", "MD", "NN", "NNS", "PRP", "PRP$", "RB"),
    *("RBR", "TO", "UH", "WDT", "WP", "WRB", *TENSES),
)
PREPOSITIONS = ("of", "in", "to", "for", "with", "on", "at", "from")
DETERMINERS = ("the", "a", "an", "this", "that", "some")

REPEATED_WORDS = tuple(f"repeated {kind} word" for kind in ("rare", "uncommon", "common", "top"))
REPEATED_WORD_BOUNDS = (4.5, 5.5, 6.5)  # Zipf frequencies.
RARE_WORDS = ("non-word", "very rare word", "rare word")
RARE_WORD_BOUNDS = (0.5, 2.0, 3.0)
LONGEST_WORD = 64

# Each kind of mark, by the text that gives it away. Any other mark is a noise.
MARKS = {"unknown word": "unk|reject|oov", "laugh": "laugh", "pause": "pause|sil|^.sp.$"}
_MARK = re.compile(r"\[[^\[\]]{1,40}\]|<[^<>\s]{1,40}>|@reject@")


class CountedFamily(NamedTuple):
    """Counts what `find` yields, if it is among `names`."""

    names: Sequence[str]
    find: Callable[[Sentence], Iterable[str]]

    def __call__(self, sentences: Sequence[Sentence]) -> NDArray[np.float32]:
        columns = {name: column for column, name in enumerate(self.names)}
        counts = np.zeros((len(sentences), len(columns)), np.float32)
        for row, sentence in zip(counts, sentences, strict=True):
            for name in self.find(sentence):
                if name in columns:
                    row[columns[name]] += 1
        return counts


def pair_name(first: str, second: str) -> str:
    return f"{first} … {second}"


def _pronoun_repetitions(sentence: Sentence) -> Iterable[str]:
    heads = (word.partition("'")[0] for word in sentence.words)  # "he's" has "he".
    return ["repeated pronoun"] * _repeats(PRONOUNS[head] for head in heads if head in PRONOUNS)


def _word_repetitions(sentence: Sentence) -> Iterator[str]:
    counts = Counter(zip(sentence.words, sentence.frequencies, strict=True))
    for (_, frequency), count in counts.items():
        yield from [REPEATED_WORDS[bisect(REPEATED_WORD_BOUNDS, frequency)]] * (count - 1)


def _stem_repetitions(sentence: Sentence) -> Iterable[str]:
    """Different words with one stem, such as "bank" and "banking"."""
    # A longer one is no word, and would stay in the cache.
    stems = (_stem(word) if len(word) <= LONGEST_WORD else word for word in set(sentence.words))
    return ["repeated stem"] * _repeats(stems)


def _verb_phrases(sentence: Sentence) -> Iterable[str]:
    return ["verb phrase"] * len(_last_verbs(sentence))


def _marks(sentence: Sentence) -> Iterator[str]:
    for mark in _MARK.findall(sentence.original.lower()):
        yield next((kind for kind, sign in MARKS.items() if re.search(sign, mark)), "noise")


def _rare_words(sentence: Sentence) -> Iterable[str]:
    rare = (each for each in sentence.frequencies if each < RARE_WORD_BOUNDS[-1])
    return (RARE_WORDS[bisect(RARE_WORD_BOUNDS, frequency)] for frequency in rare)


def _last_verbs(sentence: Sentence) -> list[str]:
    """The tag that ends each run of verbs, which adverbs do not break: "has not been sitting"."""
    tags = (tag for tag in sentence.tags if tag != "RB")
    runs = groupby(tags, key=lambda tag: tag in TENSES or tag == "MD")
    return [list(run)[-1] for are_verbs, run in runs if are_verbs]


def _pairs(kinds: Sequence[str], items_of: Callable[[Sentence], Iterable[str]]) -> CountedFamily:
    """Whether one kind is followed by another, at any distance."""

    def find(sentence: Sentence) -> set[str]:
        earlier: set[str] = set()
        pairs: set[str] = set()
        for item in filter(kinds.__contains__, items_of(sentence)):
            pairs.update(pair_name(first, item) for first in earlier)
            earlier.add(item)
        return pairs

    return CountedFamily([pair_name(*pair) for pair in product(kinds, repeat=2)], find)


def _repeats(items: Iterable[Hashable]) -> int:
    counts = Counter(items)
    return counts.total() - len(counts)


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    from textblob import Word  # Slow to import.

    return Word(word).stem()


COUNTED = {
    "pronoun_repetitions": CountedFamily(["repeated pronoun"], _pronoun_repetitions),
    "word_repetitions": CountedFamily(REPEATED_WORDS, _word_repetitions),
    "stem_repetitions": CountedFamily(["repeated stem"], _stem_repetitions),
    "tags": CountedFamily(TAGS, lambda sentence: sentence.tags),
    "verb_phrases": CountedFamily(["verb phrase"], _verb_phrases),
    "noises": CountedFamily(["noise", "laugh", "pause"], _marks),
    "unknown_words": CountedFamily(["unknown word"], _marks),
    "tense_pairs": _pairs(TENSES, _last_verbs),
    "preposition_pairs": _pairs(PREPOSITIONS, lambda sentence: sentence.words),
    "determiner_pairs": _pairs(DETERMINERS, lambda sentence: sentence.words),
    "rare_words": CountedFamily(RARE_WORDS, _rare_words),
}


def word_frequency(sentence: Sentence) -> float:
    """With the word count, this is a unigram LM of the language at large."""
    return sum(sentence.frequencies)


def letters(sentence: Sentence) -> float:
    """An LM that knows few words favours short ones; this lets the weights make up for it."""
    return sum(map(len, sentence.words))
