"""A number is one value however it is said: 757, "seven fifty seven" or "seven five seven"."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from text_to_num import Token, alpha2digit, find_numbers

from suc_torch.data.text import Normaliser

LANGUAGES = ("da", "de", "en", "es", "fr", "it", "nl", "pt")
_GAP_IN_A_NUMBER = re.compile(r"(?<=\d) (?=\d+\b)")
_OH_IN_A_NUMBER = re.compile(r"(?<=\d )oh?(?= \d)")
_LONG_NUMBER = re.compile(r"\b\d{2,}\b(?![.,]\d)(?<![.,]\d\d)")


def in_digits(words: str, language: str) -> str:
    """Normalised text, with each run of number words as one numeral."""
    if language[:2] not in LANGUAGES:
        return words
    numerals = _OH_IN_A_NUMBER.sub("0", alpha2digit(words, language[:2], 0))
    return _GAP_IN_A_NUMBER.sub("", numerals)


@dataclass
class _Word(Token):  # type: ignore[misc]
    word: str

    def text(self) -> str:
        return self.word


def number_runs(words: Sequence[str], language: str) -> list[tuple[int, int]]:
    """The start and the stop of each number, such as "two hundred and fifty"."""
    if language[:2] not in LANGUAGES:
        return []
    found = find_numbers(list(map(_Word, words)), language[:2], 0)
    return [(each.start, each.end) for each in found]


def spoken_forms(text: str, normalise: Normaliser) -> list[str]:
    """The text normalised, and then with its numbers read whole, in pairs and digit by digit."""
    words = normalise(text)
    numerals = in_digits(words, normalise.language)
    if not _LONG_NUMBER.search(numerals):
        return [words]

    def read(way: Callable[[str], str]) -> str:
        return normalise(_LONG_NUMBER.sub(lambda match: way(match[0]), numerals))

    def without_and(digits: str) -> str:
        return normalise(digits).replace(" and ", " ")

    return list(dict.fromkeys([words, *map(read, (str, without_and, _in_pairs, " ".join))]))


def _in_pairs(digits: str) -> str:
    return f"{digits[:-2]} {digits[-2:]}" if len(digits) <= 4 and digits[-2:] != "00" else digits
