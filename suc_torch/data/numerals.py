"""Numerals, written out as they are spoken."""

from collections.abc import Callable
from functools import lru_cache

import regex
from num2words import num2words

from suc_torch.errors import InputError

# Longer runs of digits are account and telephone numbers, which are read digit by digit.
MAX_CARDINAL_DIGITS = 6
CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}


def check_language(language: str) -> None:
    if not regex.fullmatch(r"[a-z]{2,3}(_[A-Z]{2})?", language):
        raise InputError(f"language={language} is not a code such as en, de or pt_BR")


def spell_numerals(text: str, language: str) -> str:
    """Spell out the numbers of lower-case text; in English also times, prices and ordinals."""
    if language.startswith("en"):
        for pattern, spoken in _ENGLISH:
            text = pattern.sub(spoken, text)
    return _DIGITS.sub(lambda match: f" {_spell_digits(match[0], language)} ", text)


def _spell_digits(digits: str, language: str) -> str:
    if len(digits) > MAX_CARDINAL_DIGITS:  # Digit by digit, so no long run stays in the cache.
        spelt = [_spell_number(digit, language) for digit in digits]
        return digits if spelt[0].isdigit() else " ".join(spelt)
    return _spell_number(digits, language)


@lru_cache(maxsize=4096)
def _spell_number(digits: str, language: str) -> str:
    try:
        return _number_words(digits, language)
    except NotImplementedError, TypeError:  # num2words lacks the language, or this number in it.
        return digits


def _number_words(digits: str, language: str) -> str:
    if int(digits[0]) == 0:
        return " ".join(num2words(int(digit), lang=language) for digit in digits)
    number = int(digits)
    is_year = language.startswith("en") and (1100 <= number <= 1999 or 2010 <= number <= 2099)
    return num2words(number, lang=language, to="year" if is_year else "cardinal")


def _price(match: regex.Match) -> str:
    symbol, whole, cents = match.groups()
    spoken_cents = int(cents) if cents and int(cents) else ""
    return f" {whole} {CURRENCIES[symbol]}{'' if whole == '1' else 's'} {spoken_cents} "


def _time(match: regex.Match) -> str:
    hour, minute = int(match[1]), int(match[2])
    return f" {hour} {'oh' if 0 < minute < 10 else ''} {minute or ''} "


_DIGITS = regex.compile(r"\d+")
_ENGLISH: list[tuple[regex.Pattern, str | Callable[[regex.Match], str]]] = [
    (regex.compile(r"(?<!\S)[-−](?=\d)"), "minus "),
    (regex.compile(r"([$£€])(\d+(?:,\d{3})*)(?:\.(\d\d))?(?!\.?\d)"), _price),
    (
        regex.compile(r"(?<![\d,])\d{1,3}(?:,\d{3}){1,4}(?!,?\d)"),
        lambda match: f" {num2words(int(match[0].replace(',', '')))} ",
    ),
    (regex.compile(r"\b(\d\d?):([0-5]\d)(?!\d)"), _time),
    (
        regex.compile(r"\b(\d{1,6})(?:st|nd|rd|th)\b"),
        lambda match: num2words(int(match[1]), to="ordinal"),
    ),
    (regex.compile(r"(?<=\d)\.(\d+)"), lambda match: f" point {' '.join(match[1])}"),
    (regex.compile("%"), " percent "),
    (regex.compile("&"), " and "),
]
