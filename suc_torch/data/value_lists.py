"""Lists of the values that each slot can take, with their synonyms."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from suc_torch.data.fields import parse_name
from suc_torch.data.tables import read_columns
from suc_torch.errors import InputError, first_line, located
from suc_torch.files import read_text

NESTED_SUFFIXES = (".yaml", ".yml", ".json")
COLUMNS = ("slot", "value", "synonyms", "synonym")
_BETWEEN_SYNONYMS = re.compile(r"[|;]|(?<!\d),|,(?!\d)")

# By slot, and then by canonical value, its synonyms.
ValueLists = dict[str, dict[str, list[str]]]


def read_value_lists(path: Path) -> ValueLists:
    """A table with the columns slot, value and synonyms; or YAML or JSON, nested in that order."""
    lists: ValueLists = {}
    if path.suffix.lower() in NESTED_SUFFIXES:
        text = read_text(path)
        with located(path):
            _add_nested(lists, parse_yaml(text))
        return lists
    for number, row in read_columns(path, COLUMNS):
        with located(f"{path}, row {number}"):
            if isinstance(row, InputError):
                raise row
            if not row.keys() >= {"slot", "value"}:
                raise InputError("it needs a slot and a value, under columns of those names")
            synonyms = str(row.get("synonyms", row.get("synonym", "")))
            add_value(lists, row["slot"], row["value"], _BETWEEN_SYNONYMS.split(synonyms))
    return lists


def add_value(lists: ValueLists, slot: Any, value: Any, synonyms: Iterable[Any] = ()) -> None:
    values = lists.setdefault(parse_name(slot, "a slot's name"), {})
    if value := parse_name(value, "a value"):
        known = [*values.get(value, ()), *(parse_name(each, "a synonym") for each in synonyms)]
        values[value] = [each for each in dict.fromkeys(known) if each not in ("", value)]


def merged(sources: Iterable[ValueLists]) -> ValueLists:
    lists: ValueLists = {}
    for source in sources:
        for slot, values in source.items():
            for value, synonyms in values.items():
                add_value(lists, slot, value, synonyms)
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
            pairs: Iterable[Any] = entry.items() if isinstance(entry, Mapping) else [(entry, [])]
            for value, synonyms in pairs:
                add_value(
                    lists, slot, value, synonyms if isinstance(synonyms, list) else [synonyms]
                )
