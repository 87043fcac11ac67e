"""The values that each slot is known to take, and the ways in which they are said."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from rapidfuzz import fuzz, process

from suc_torch.data.text import Normaliser, count_words
from suc_torch.data.utterance import Slot
from suc_torch.data.value_lists import ValueLists
from suc_torch.slots.numbers import in_digits, spoken_forms

# A recogniser may split a word, so a value is looked for among this many more than it has.
EXTRA_WORDS = 2
# How alike, from 0 to 100, an unknown word and a value's word must be to count as one.
MIN_LIKENESS = 82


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
        return self._meanings.get(unspaced(words), {}).get(name)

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
        """The word of a value that an unknown word is nearly spelt like, or else itself."""
        found = process.extractOne(word, self._words, scorer=fuzz.ratio, score_cutoff=MIN_LIKENESS)
        return found[0] if found else word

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
        if meant and unspaced(words) in map(unspaced, self.by_slot[name][meant].said):
            return name, meant
        return name, in_digits(words, self.normalise.language) or value

    @cached_property
    def _meanings(self) -> dict[str, dict[str, str]]:
        """By form, its value in each slot. A value's own words come before any other reading."""
        meanings: dict[str, dict[str, str]] = defaultdict(dict)
        for forms_of in (lambda v: v.said[:1], lambda v: v.said[1:], lambda v: v.misheard):
            for name, values in self.by_slot.items():
                for value, known in values.items():
                    for form in forms_of(known):
                        meanings[unspaced(form)].setdefault(name, value)
        return dict(meanings)

    @cached_property
    def _longest(self) -> int:
        return EXTRA_WORDS + max(map(count_words, self._all_forms()), default=0)

    @cached_property
    def _words(self) -> list[str]:
        return sorted({word for form in self._all_forms() for word in form.split()})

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
