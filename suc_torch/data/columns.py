"""Which of a table's columns holds which field."""

import json
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from suc_torch.data.audio import AUDIO_SUFFIXES
from suc_torch.errors import InputError

# Each field, and the other names that it often goes by.
FIELDS = {
    "label": ("intent", "category", "class"),
    "audio": (
        *("path", "file", "file_name", "filename", "file_path", "filepath", "recording"),
        *("audio_file", "audio_filename", "audio_filepath", "audio_path", "wav", "wav_filename"),
    ),
    "emissions": (),
    "nbest": ("n_best",),
    "text": ("transcript", "transcription", "sentence"),
    "slots": (),
    "context": (),
    "id": (),
    "speaker": ("speaker_id",),
    "offset": (),
    "duration": (),
    "channel": (),
    "synthetic": (),
}
SOURCE_FIELDS = ("audio", "emissions", "nbest", "text")
# Beside a recording or a transcript, a column of such a name may hold an id or a note.
LAST_RESORT_TEXT = (
    *("utterance", "utterances", "query", "phrase", "training_phrase", "example", "examples"),
    *("request", "question", "message", "command"),
)
_LIST_NAME = re.compile(r"(^|_)(asr|hyps?|hypothes[ie]s|\d+_?best|alternatives)(_|$)|n_?best")

Row = dict[str, Any]
# The column that holds a field, where it has none of the usual names; None to ignore the field.
Columns = Mapping[str, str | None]
Renamed = tuple[tuple[str, str | None], ...]


def count_known(cells: Iterable[Any], renamed: Renamed) -> int:
    """How many of these cells name a field, as those of a header would."""
    return len(_known_names(renamed).intersection(_plain(str(cell)) for cell in cells))


def names_a_source(cells: Iterable[str]) -> bool:
    """Whether one of these cells is a usual name of speech or its text."""
    names = {name for field in SOURCE_FIELDS for name in (field, *FIELDS[field])}
    return not names.isdisjoint(map(_plain, cells))


@lru_cache(maxsize=64)
def locate_fields(header: tuple[str, ...], renamed: Renamed) -> dict[str, int]:
    names = [_plain(name) for name in header]
    chosen = {field: column and _plain(column) for field, column in renamed}
    positions = {}

    def locate(field: str, accepted: Container[str | None]) -> None:
        found = [position for position, name in enumerate(names) if name in accepted]
        if len(found) > 1:
            raise InputError(
                f"the columns {header[found[0]]!r} and {header[found[1]]!r} could both be the "
                f"{field}; rename one, or choose with data.columns.{field}=..."
            )
        if found:
            positions[field] = found[0]

    for field, aliases in (dict.fromkeys(chosen, ()) | FIELDS).items():
        usual = {*([field] if field in names else aliases)} - {*chosen.values()}
        locate(field, {chosen[field]} if field in chosen else usual)
    if positions.keys().isdisjoint(SOURCE_FIELDS) and "text" not in chosen:
        locate("text", {*LAST_RESORT_TEXT} - {*chosen.values()})
    return positions


def named_row(header: tuple[str, ...], cells: Sequence[Any], renamed: Renamed) -> Row:
    """The cells that are not empty, under the names of their fields."""
    positions = locate_fields(header, renamed)
    present = ((field, cells[at]) for field, at in positions.items() if at < len(cells))
    stripped = ((field, cell.strip() if isinstance(cell, str) else cell) for field, cell in present)
    # NaN, which is unequal to itself, is how pandas leaves a cell empty.
    row = {field: cell for field, cell in stripped if cell not in (None, "") and cell == cell}
    if len(header) > len(positions) and row.keys().isdisjoint(("audio", "emissions", "nbest")):
        others = (
            (header[at], cell)
            for at, cell in enumerate(cells[: len(header)])
            if at not in positions.values()
        )
        _check_no_speech_is_missed(others, str(row.get("text", "")), {*positions, *dict(renamed)})
    return row


def _check_no_speech_is_missed(
    others: Iterable[tuple[str, Any]], text: str, settled: set[str]
) -> None:
    """The row would be classified from its transcript, which flatters any model."""
    for column, cell in others:
        if (field := _field_like(column, cell, text)) and field not in settled:
            raise InputError(
                f"the column {column!r} seems to hold the {field}; use it with "
                f"data.columns.{field}={column}, or ignore it with data.columns.{field}=null"
            )


def _field_like(column: str, cell: Any, text: str) -> str | None:
    if isinstance(cell, str):
        if (suffix := PurePath(cell.strip()).suffix.lower()) in AUDIO_SUFFIXES:
            return "audio"
        if suffix in (".npy", ".npz"):
            return "emissions"
        if _LIST_NAME.search(_plain(column)) and (cell.startswith("[") or "|" in cell):
            return "nbest"
        if cell.startswith("["):
            with suppress(ValueError, RecursionError):
                cell = json.loads(cell)
    if not (isinstance(cell, list) and cell):
        return None
    return "nbest" if _LIST_NAME.search(_plain(column)) or _are_readings(cell, text) else None


def _are_readings(entries: list[Any], text: str) -> bool:
    """Tokens, tags and entities are lists too, but the first of those is no whole sentence."""
    first = entries[0]
    if isinstance(first, dict):
        first = first.get("text", first.get("transcript"))
    guessed, said = str(first).lower().split(), text.lower().split()
    if not isinstance(first, str) or len(guessed) < max(2, len(said) - 1):
        return False
    return 2 * len(set(said).intersection(guessed)) >= len(set(said))


@lru_cache(maxsize=8)
def _known_names(renamed: Renamed) -> set[str]:
    usual = {*FIELDS, *LAST_RESORT_TEXT, *(name for names in FIELDS.values() for name in names)}
    return usual | {_plain(column) for _, column in renamed if column}


def _plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())
