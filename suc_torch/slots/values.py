"""The values that each slot is known to take, and the ways in which they are said."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, Self

from rapidfuzz import fuzz, process

from suc_torch.data.text import Normaliser, count_words
from suc_torch.data.utterance import Slot
from suc_torch.data.value_lists import ValueLists
from suc_torch.lm.whole_sentence.sentence import word_shares
from suc_torch.slots.numbers import in_digits, spoken_forms

# A recogniser may split a word, so a value is looked for among this many more than it has.
EXTRA_WORDS = 2
# How alike, from 0 to 100, an unknown word and a value's word must be to count as one.
MIN_LIKENESS = 82
# What is rarer than this in the language's text may be a misspelling.
MIN_WORD_SHARE = 3e-8
# As in "bob's" and "d'orléans".
_CLITIC = re.compile(r"'s$|^\w{1,4}'(?=\w\w)")
_DIGIT, _MINUS = re.compile(r"\d"), re.compile(r"\bminus (?=\d)")


class Span(NamedTuple):
    """The words `start:stop` of a sentence fill the slot `name`."""

    name: str
    start: int
    stop: int


@dataclass
class Value:
    """Its forms are normalised.

    Attributes:
        said: How callers say it, or its synonyms.
        misheard: What a recogniser wrote for it in training.
        count: Of its examples.
    """

    said: list[str] = field(default_factory=list)
    misheard: list[str] = field(default_factory=list)
    count: int = 0


@dataclass(frozen=True)
class SlotValues:
    """`by_slot` has each slot's canonical values. It must not change once one is looked up."""

    by_slot: dict[str, dict[str, Value]]
    normalise: Normaliser

    @classmethod
    def listed(cls, lists: ValueLists, normalise: Normaliser) -> Self:
        def said(texts: Sequence[str]) -> list[str]:
            forms = (form for text in texts for form in spoken_forms(text, normalise))
            return list(dict.fromkeys(filter(None, forms)))

        by_slot = {
            slot: {value: Value(said([value, *synonyms])) for value, synonyms in values.items()}
            for slot, values in lists.items()
        }
        return cls(by_slot, normalise)

    def look_up(self, name: str, words: str) -> str | None:
        """The canonical value that normalised words stand for."""
        found = (self._meanings.get(unspaced(form), {}).get(name) for form in self._forms(words))
        return next(filter(None, found), None)

    def written(self, name: str, words: str) -> str:
        """An unknown value, with its numbers in digits if the slot's own values have them so."""
        if name not in self._written_in_digits:
            return words
        return _MINUS.sub("-", in_digits(words, self.normalise.language))

    def clashes(self) -> Iterator[tuple[str, str, str]]:
        """A slot, and two of its values that are said alike, such as C and C#."""
        for name, values in self.by_slot.items():
            for value, known in values.items():
                if known.said and (meant := self.look_up(name, known.said[0])) not in (None, value):
                    yield name, meant or "", value

    def is_known(self, words: str) -> bool:
        """As a value of any slot."""
        return unspaced(words) in self._meanings

    def matches(self, words: Sequence[str]) -> Iterator[Span]:
        """Every run of words that is a known value, except within a longer one of the same slot."""
        reached: dict[str, int] = {}
        for start in range(len(words)):
            for stop in range(min(len(words), start + self._longest), start, -1):
                for name in self._meanings.get(unspaced("".join(words[start:stop])), ()):
                    if stop > reached.get(name, 0):
                        reached[name] = stop
                        yield Span(name, start, stop)

    def respelt(self, word: str) -> str:
        """The word of a value that this one is a misspelling of, or else itself.

        A word of the language is no misspelling: "Austria" must not become "Australia".
        """
        alike = self._words_by_initial.get(word[0], ())
        found = process.extractOne(word, alike, scorer=fuzz.ratio, score_cutoff=MIN_LIKENESS)
        if not found or found[0] == word:
            return word
        shares = word_shares(self.normalise.language)
        return found[0] if shares and shares.get(word, 0) < MIN_WORD_SHARE else word

    def log_probability(self, name: str, value: str) -> float:
        return math.log((self.by_slot[name][value].count + 1) / self._totals[name][0])

    def log_novelty(self, name: str) -> float:
        """By Good and Turing, unknown values are as common as those that were seen once."""
        total, singletons = self._totals.get(name, (1, 0))
        return math.log((singletons + 0.5) / total)

    def errors(self, readings: Sequence[Sequence[Slot]], reference: Sequence[Slot]) -> list[int]:
        """Of each reading: the slots that it misses, and those that are false."""
        truth = self.identities(reference)
        return [
            ((own := self.identities(r)) - truth).total() + (truth - own).total() for r in readings
        ]

    def identities(self, slots: Sequence[Slot]) -> Counter[tuple[str, str]]:
        return Counter(self.identity(slot.name, slot.value) for slot in slots)

    def identity(self, name: str, value: str) -> tuple[str, str]:
        """What two slots share if they mean the same."""
        if value in self.by_slot.get(name, ()):
            return name, value
        words = self.normalise(value)
        meant = self.look_up(name, words)
        # What a recogniser once wrote for one value may really be another.
        if meant and unspaced(words) not in map(unspaced, self.by_slot[name][meant].misheard):
            return name, meant
        return name, in_digits(words, self.normalise.language) or value

    def _forms(self, words: str) -> Iterator[str]:
        """One at a time, since most values are found before their numbers are parsed."""
        yield words
        yield in_digits(words, self.normalise.language)
        yield _CLITIC.sub("", words)

    @cached_property
    def _meanings(self) -> dict[str, dict[str, str]]:
        """By form, its value in each slot. A value's own words come before any other reading."""
        meanings: dict[str, dict[str, str]] = defaultdict(dict)
        language = self.normalise.language
        readings: list[Callable[[Value], list[str]]] = [
            lambda value: value.said[:1],
            lambda value: value.said[1:],
            lambda value: [in_digits(each, language) for each in value.said[:1]],
            lambda value: value.misheard,
        ]
        for forms_of in readings:
            for name, values in self.by_slot.items():
                for value, known in values.items():
                    for form in forms_of(known):
                        meanings[unspaced(form)].setdefault(name, value)
        return dict(meanings)

    @cached_property
    def _longest(self) -> int:
        return EXTRA_WORDS + max(map(count_words, self._all_forms()), default=0)

    @cached_property
    def _words_by_initial(self) -> dict[str, list[str]]:
        words = sorted({word for form in self._all_forms() for word in form.split()})
        return {initial: list(group) for initial, group in groupby(words, itemgetter(0))}

    @cached_property
    def _written_in_digits(self) -> set[str]:
        return {
            name
            for name, values in self.by_slot.items()
            if 2 * sum(bool(_DIGIT.search(value)) for value in values) > len(values)
        }

    @cached_property
    def _totals(self) -> dict[str, tuple[int, int]]:
        counts = {name: [v.count for v in values.values()] for name, values in self.by_slot.items()}
        return {name: (sum(each) + len(each) + 1, each.count(1)) for name, each in counts.items()}

    def _all_forms(self) -> Iterator[str]:
        values = (each for values in self.by_slot.values() for each in values.values())
        return (form for each in values for form in each.said)


def unspaced(words: str) -> str:
    """Recognisers disagree on where words end: "p m" and "pm", "non stop" and "nonstop"."""
    return words.replace(" ", "").replace("'", "")
