"""The rows of CSV, TSV and JSON Lines files, with their columns under our names."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from suc_torch.errors import InputError, located
from suc_torch.files import read_lines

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
    "context": (),
    "id": (),
    "speaker": ("speaker_id",),
    "offset": (),
    "duration": (),
    "channel": (),
    "synthetic": (),
}
SOURCE_FIELDS = ("audio", "emissions", "nbest", "text")
JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
SPREADSHEET_SUFFIXES = (".xls", ".xlsx", ".ods")
SEPARATORS = ",\t;|"
MAX_LINES_ABOVE_HEADER = 50

Row = dict[str, Any]
# The column that holds a field, where it has none of the usual names; None to ignore the field.
Columns = Mapping[str, str | None]
_Renamed = tuple[tuple[str, str | None], ...]


def read_rows(path: Path, columns: Columns) -> Iterator[tuple[int, Row | InputError]]:
    """Each row that is not blank, or what is wrong with it, and the line that it starts on."""
    for field in columns.keys() - FIELDS.keys():
        raise InputError(f"data.columns.{field} is not a field; those are {', '.join(FIELDS)}")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in SPREADSHEET_SUFFIXES:
        raise InputError(f"{path}: save the spreadsheet as 'CSV UTF-8'")
    return (_json_rows if suffix in JSON_SUFFIXES else _csv_rows)(path, tuple(columns.items()))


def _json_rows(path: Path, renamed: _Renamed) -> Iterator[tuple[int, Row | InputError]]:
    for number, line in enumerate(read_lines(path), 1):
        if number == 1 and line.lstrip().startswith("["):
            raise InputError(f"{path}: this is a JSON array; save it as JSON Lines, a row a line")
        if line.strip():
            try:
                yield number, _json_row(line, renamed)
            except InputError as fault:
                yield number, fault


def _json_row(line: str, renamed: _Renamed) -> Row:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too large")
        raise InputError(f"not valid JSON ({cause}); each line must hold one object") from error
    if not isinstance(row, dict):
        raise InputError("each line must hold one JSON object, {...}")
    return _select(list(row.values()), _locate_fields(tuple(row), renamed))


def _csv_rows(path: Path, renamed: _Renamed) -> Iterator[tuple[int, Row | InputError]]:
    lines = read_lines(path)
    top = list(islice(lines, MAX_LINES_ABOVE_HEADER))
    with located(path):
        header_line, separator = _find_header(top, renamed)
    body = chain(top[header_line - 1 :], lines)
    # Strict, because a stray quote would otherwise swallow the rows after it.
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    number = header_line
    try:
        header = next(reader)
        with located(path):
            positions = _locate_fields(tuple(header), renamed)
        for field, column in renamed:
            if column is not None and field not in positions:
                raise InputError(f"{path}: there is no column {column!r}, which data.columns names")
        number = header_line + reader.line_num
        for cells in reader:
            if "".join(cells[len(header) :]).strip():
                fault = f"more cells than the header has; quote text that holds {separator!r}"
                yield number, InputError(fault)
            elif "".join(cells).strip() and cells != header:
                yield number, _select(cells, positions)
            number = header_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number} cannot be read ({error}); "
            'a cell that starts with " must end with one'
        ) from error


def _find_header(lines: Sequence[str], renamed: _Renamed) -> tuple[int, str]:
    """The line and the separator that give the most known columns; titles may stand above it."""
    known = {*FIELDS, *(name for names in FIELDS.values() for name in names)}
    known |= {_plain(column) for _, column in renamed if column}
    best, most = None, 0
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if (found := len(known.intersection(map(_plain, cells)))) > most:
                    best, most = (number, separator), found
        if most > 1:
            break
    if best is None:
        raise InputError(
            f"no header names any of the columns label, {', '.join(SOURCE_FIELDS)}; "
            "add one, or name yours with data.columns.label=... and so on"
        )
    return best


@lru_cache(maxsize=64)
def _locate_fields(header: tuple[str, ...], renamed: _Renamed) -> dict[str, int]:
    names = [_plain(name) for name in header]
    chosen = {field: column and _plain(column) for field, column in renamed}
    positions = {}
    for field, aliases in FIELDS.items():
        if field in chosen:
            accepted: set[str | None] = {chosen[field]}
        else:
            accepted = {*([field] if field in names else aliases)} - {*chosen.values()}
        found = [position for position, name in enumerate(names) if name in accepted]
        if len(found) > 1:
            raise InputError(
                f"the columns {header[found[0]]!r} and {header[found[1]]!r} could both be the "
                f"{field}; rename one, or choose with data.columns.{field}=..."
            )
        if found:
            positions[field] = found[0]
    return positions


def _select(cells: Sequence[Any], positions: Mapping[str, int]) -> Row:
    present = ((field, cells[at]) for field, at in positions.items() if at < len(cells))
    stripped = ((field, cell.strip() if isinstance(cell, str) else cell) for field, cell in present)
    # NaN, which is unequal to itself, is how pandas leaves a cell empty.
    return {field: cell for field, cell in stripped if cell not in (None, "") and cell == cell}


def _plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())
