"""The values in a manifest's cells, checked."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from suc_torch.data.utterance import Hypothesis, NBest
from suc_torch.errors import InputError

MAX_CHARACTERS = 50_000
MAX_HYPOTHESES = 1000

_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_text(value: Any, field: str) -> str:
    """Text; a JSON number or boolean counts as it is written."""
    if not isinstance(value, str):
        if not isinstance(value, int | float):
            raise InputError(f"{field} must be text, not a {type(value).__name__}")
        value = json.dumps(value)
    if len(value) > MAX_CHARACTERS:
        raise InputError(f"{field} has {len(value):,} characters; the limit is {MAX_CHARACTERS:,}")
    if not value.isascii() and _SURROGATE.search(value):
        raise InputError(f"{field} holds half of a Unicode surrogate pair")
    return value


def parse_name(value: Any, field: str) -> str:
    """A label or a speaker, so that names that look the same are the same."""
    return unicodedata.normalize("NFC", " ".join(parse_text(value, field).split()))


def parse_number(value: Any, field: str, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, str) and _THOUSANDS_OR_DECIMALS.fullmatch(value):
        raise InputError(f"{field} {value!r} is ambiguous; use a decimal point and no other mark")
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except TypeError, ValueError, OverflowError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{field} must be a finite number, not {value!r:.40}")
    if not low <= number <= high:
        allowed = f"from {low:g} to {high:g}" if high < math.inf else f"at least {low:g}"
        raise InputError(f"{field} must be {allowed}, not {number:g}")
    return number


def parse_channel(value: Any) -> int:
    number = parse_number(value, "channel", low=0)
    if not number.is_integer():
        raise InputError(f"channel must be a whole number, not {number:g}")
    return int(number)


def parse_flag(value: Any, field: str) -> bool:
    text = str(value).lower()
    if text not in ("true", "yes", "1", "false", "no", "0"):
        raise InputError(f"{field} must be true or false, not {value!r:.40}")
    return text in ("true", "yes", "1")


def parse_nbest(value: Any) -> NBest:
    """A list of strings, dicts or `Hypothesis` objects; in a CSV cell, such a list as JSON."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError, RecursionError:
            value = None
    if isinstance(value, Hypothesis) or not isinstance(value, list | tuple):
        raise InputError('nbest must be a list, such as ["pay my bill", "play my bill"]')
    if len(value) > MAX_HYPOTHESES:
        raise InputError(f"nbest has {len(value):,} hypotheses; the limit is {MAX_HYPOTHESES:,}")
    hypotheses = []
    for rank, entry in enumerate(value, 1):
        try:
            hypotheses.append(_parse_hypothesis(entry))
        except InputError as error:
            raise InputError(f"hypothesis {rank}: {error}") from error
    return hypotheses


def _parse_hypothesis(entry: Any) -> Hypothesis:
    if type(entry) is dict and len(entry) == 2:  # The usual form, which needs fewer checks.
        text, score = entry.get("text"), entry.get("score")
        if type(text) is str and type(score) is float and math.isfinite(score):
            return Hypothesis(parse_text(text, "text"), score)
    if isinstance(entry, str):
        return Hypothesis(parse_text(entry, "text"))
    if isinstance(entry, Hypothesis):
        entry = entry._asdict()
    if not isinstance(entry, Mapping):
        raise InputError("it must be a string, or an object with 'text'")
    given = {str(key).lower(): value for key, value in entry.items() if value is not None}
    if "text" not in given:
        raise InputError("it has no 'text'")
    scores: dict[str, float] = {
        field: parse_number(given[field], field)
        for field in ("score", "am_score", "lm_score")
        if field in given
    }
    if "confidence" in given:
        scores["confidence"] = parse_number(given["confidence"], "confidence", 0, 1)
    return Hypothesis(parse_text(given["text"], "text"), **scores)
