"""Slots, as a row gives them: in a field, or as marks in its text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from suc_torch.data.fields import parse_name, parse_number, parse_text
from suc_torch.data.utterance import Slot
from suc_torch.errors import InputError

MAX_SLOTS = 1000
# [large](size), [big](size:large), and Rasa's [big]{"entity": "size"} or a list of such.
_MARK = re.compile(
    r"\[(?P<words>[^\[\]]{1,500})\]"
    r"(?:\((?!\w+://)(?P<name>[^():]{1,200})(?::(?P<value>[^()]{0,500}))?\)"
    r"|(?P<details>\{[^{}]{0,1000}\}|\[\s*\{[^\[\]]{0,2000}\}\s*\]))"
)
_EXAMPLE = 'such as {"size": "large"}'


class Marked(NamedTuple):
    """A text without its marks, and the slots that they gave."""

    text: str
    slots: tuple[Slot, ...]

    @classmethod
    def joined(cls, parts: Iterable[str | Slot]) -> Marked:
        """Each slot stands for its `text`."""
        text, slots = "", []
        for part in parts:
            if isinstance(part, Slot):
                slots.append(part._replace(start=len(text)))
            text += part.text if isinstance(part, Slot) else part
        return cls(text, tuple(slots))


def read_marks(text: str) -> Marked:
    return Marked.joined(_parts(text)) if "]" in text else Marked(text, ())


def parse_slots(value: Any, field: str = "slots") -> tuple[Slot, ...]:
    """`{name: value}`, or a list of `{"name", "value"}`; in a cell, either as JSON."""
    if isinstance(value, str):
        value = _parse_json(value, f"{field} must be JSON, {_EXAMPLE}")
    if isinstance(value, Mapping):
        value = [
            {"name": name, "value": each}
            for name, given in value.items()
            for each in (given if isinstance(given, list) else [given])
            if each not in (None, "")
        ]
    if not isinstance(value, list | tuple):
        raise InputError(f"{field} must be an object, {_EXAMPLE}, or a list")
    if len(value) > MAX_SLOTS:
        raise InputError(f"it has {len(value):,} slots; the limit is {MAX_SLOTS:,}")
    return tuple(map(_parse_slot, value))


def slot_rows(slots: Iterable[Slot]) -> list[dict[str, Any]]:
    """As `parse_slots` reads them."""
    return [
        {key: value for key, value in slot._asdict().items() if value not in (None, "")}
        for slot in slots
    ]


def _parse_slot(entry: Any) -> Slot:
    given = entry if isinstance(entry, Mapping) else {}
    given = {str(key).lower(): each for key, each in given.items() if each not in (None, "")}
    if not given.keys() >= {"name", "value"}:
        raise InputError("each of a list of slots must be an object with 'name' and 'value'")
    if isinstance(value := given["value"], float) and value.is_integer():  # As pandas has it.
        value = int(value)
    return Slot(
        parse_name(given["name"], "a slot's name"),
        parse_name(value, "a slot's value"),
        parse_text(given.get("text", ""), "a slot's text"),
        int(parse_number(given["start"], "a slot's start", low=0)) if "start" in given else None,
    )


def _parts(text: str) -> Iterator[str | Slot]:
    position = 0
    for mark in _MARK.finditer(text):
        name, value = mark["name"], mark["value"]
        if mark["details"]:
            name, value = _read_details(mark["details"])
        yield text[position : mark.start()]
        slot = _parse_slot({"name": name, "value": value or mark["words"]})
        yield slot._replace(text=mark["words"])
        position = mark.end()
    yield text[position:]


def _read_details(text: str) -> tuple[str, Any]:
    """A role becomes part of the name, as in `city.destination`. Of a list, the first counts."""
    fault = f'the mark {text:.60} must be like {{"entity": "size", "value": "large"}}'
    details = _parse_json(text, fault)
    details = details[0] if isinstance(details, list) else details
    if not details.get("entity"):
        raise InputError(fault)
    name = ".".join(str(details[key]) for key in ("entity", "role") if details.get(key))
    return name, details.get("value")


def _parse_json(text: str, fault: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(fault) from error
