"""Lists of the values that each slot can take, with their synonyms."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from suc_torch.data.fields import parse_name
from suc_torch.data.labels import spellings_among
from suc_torch.data.tables import parse_json, read_columns
from suc_torch.errors import InputError, first_line, located
from suc_torch.files import read_text

NESTED_SUFFIXES = (".yaml", ".yml", ".json")
SYNONYMS = (
    "synonyms",
    "synonym",
    "aliases",
    *(f"synonym{gap}{n}" for n in range(1, 100) for gap in ("", "_")),
)
_BETWEEN_SYNONYMS = re.compile(r"[|;]|(?<!\d),|,(?!\d)")

# By slot, and then by canonical value, its synonyms.
ValueLists = dict[str, dict[str, list[str]]]


def read_value_lists(path: Path) -> ValueLists:
    """A table with the columns slot, value and synonyms; or YAML or JSON, nested in that order."""
    lists: ValueLists = {}
    if path.suffix.lower() in NESTED_SUFFIXES:
        text = read_text(path)
        with located(path):
            _add_nested(lists, (parse_json if path.suffix.lower() == ".json" else parse_yaml)(text))
        return lists
    for number, row in read_columns(path, ("slot", "value", *SYNONYMS)):
        with located(f"{path}, row {number}"):
            if isinstance(row, InputError):
                raise row
            if not row.keys() >= {"slot", "value"}:
                raise InputError("it needs a slot and a value, under columns of those names")
            cells = (cell for column, cell in row.items() if column in SYNONYMS)
            add_value(lists, row["slot"], row["value"], chain.from_iterable(map(_synonyms, cells)))
    return lists


def add_value(lists: ValueLists, slot: Any, value: Any, synonyms: Iterable[Any] = ()) -> None:
    values = lists.setdefault(parse_name(slot, "a slot's name"), {})
    if value := parse_name(value, "a value"):
        known = [*values.get(value, ()), *(parse_name(each, "a synonym") for each in synonyms)]
        values[value] = [each for each in dict.fromkeys(known) if each not in ("", value)]


def merged(sources: Iterable[ValueLists], names: Iterable[str]) -> ValueLists:
    """Each slot gets the spelling that it has among `names`."""
    lists, known = ValueLists(), set(names)
    for source in sources:
        spellings = spellings_among(source, known)
        for slot, values in source.items():
            for value, synonyms in values.items():
                add_value(lists, spellings.get(slot, slot), value, synonyms)
    return lists


class _Loader(yaml.BaseLoader):
    def fetch_alias(self) -> None:
        """With aliases, a few lines could stand for billions of values."""
        raise InputError(f"line {self.line + 1} has a YAML alias; write it out, or quote the *")


def parse_yaml(text: str) -> Any:
    """Every scalar stays text, so that `no` and `007` are values like any other."""
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place, problem = f" at line {mark.line + 1}" if mark else "", getattr(error, "problem", "")
        raise InputError(f"not valid YAML{place} ({problem or first_line(error)})") from error


def _add_nested(lists: ValueLists, slots: Any) -> None:
    if not (
        isinstance(slots, Mapping) and all(isinstance(v, Mapping | list) for v in slots.values())
    ):
        raise InputError("it must be like {size: [small, large]} or {size: {large: [big]}}")
    for slot, values in slots.items():
        for entry in values if isinstance(values, list) else [values]:
            if not isinstance(entry, Mapping):
                entry = {parse_name(entry, "a value"): []}
            elif "value" in entry and entry.keys() <= {"value", "synonyms"}:  # As in an export.
                entry = {parse_name(entry["value"], "a value"): entry.get("synonyms")}
            for value, synonyms in entry.items():
                add_value(lists, slot, value, _synonyms(synonyms))


def _synonyms(given: Any) -> list[Any]:
    if isinstance(given, list):
        return given
    if given is None or given in ("null", "~"):
        return []
    return _BETWEEN_SYNONYMS.split(parse_name(given, "a synonym"))
