"""The rows of CSV, JSON and spreadsheet files, with their columns under our names."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from suc_torch.data.columns import (
    FIELDS,
    SOURCE_FIELDS,
    Columns,
    Renamed,
    Row,
    count_known,
    locate_fields,
    named_row,
    names_a_source,
)
from suc_torch.data.spreadsheets import SPREADSHEET_SUFFIXES, read_sheets
from suc_torch.errors import InputError, located
from suc_torch.files import read_lines, read_text

JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
SEPARATORS = ",\t;|"
MAX_LINES_ABOVE_HEADER = 50
COLUMNS_SHOWN = 10

Rows = Iterator[tuple[int, Row | InputError]]


def read_rows(path: Path, columns: Columns, needed: Sequence[str] = SOURCE_FIELDS) -> Rows:
    """Each row that is not blank, or what is wrong with it, and the line that it starts on.

    Args:
        needed: The fields of which there must be a column for one.
    """
    for field in columns.keys() - FIELDS.keys():
        raise InputError(f"data.columns.{field} is not a field; those are {', '.join(FIELDS)}")
    return _Table(path, tuple(columns.items()), needed).rows()


def read_columns(path: Path, names: Sequence[str]) -> Rows:
    """As `read_rows`, for a table that is no manifest. It must have the first column."""
    return _Table(path, tuple(zip(names, names, strict=True)), names[:1]).rows()


@dataclass(frozen=True)
class _Table:
    path: Path
    renamed: Renamed
    needed: Sequence[str]

    def rows(self) -> Rows:
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        if suffix in SPREADSHEET_SUFFIXES:
            return self.spreadsheet_rows()
        return self.json_rows() if suffix in JSON_SUFFIXES else self.csv_rows()

    def json_rows(self) -> Rows:
        """JSON Lines, or one array, whose rows are numbered by their place in it."""
        lines = ((n, line) for n, line in enumerate(read_lines(self.path), 1) if line.strip())
        first = list(islice(lines, 1))
        if first and first[0][1].lstrip().startswith("["):
            text = read_text(self.path)
            with located(self.path):
                values = parse_json(text)
            return ((n, _or_fault(self._json_row, value)) for n, value in enumerate(values, 1))
        return ((n, _or_fault(self._json_line, line)) for n, line in chain(first, lines))

    def csv_rows(self) -> Rows:
        lines = read_lines(self.path)
        top = list(islice(lines, MAX_LINES_ABOVE_HEADER))
        # The header's separator is the one that gives the most known columns.
        separators = [max(SEPARATORS, key=partial(self._count_known, line)) for line in top]
        if (above := self._find_header(list(map(_split, top, separators, strict=True)))) is None:
            raise self._no_header()
        yield from self._below_header(
            self._csv_cells(chain(top[above:], lines), separators[above], above + 1),
            f"quote text that holds {separators[above]!r}",
        )

    def spreadsheet_rows(self) -> Rows:
        tables = {}
        for name, cells in read_sheets(self.path).items():
            if (above := self._find_header(cells[:MAX_LINES_ABOVE_HEADER])) is not None:
                tables[name] = above, cells
        if not tables:
            raise self._no_header()
        # A sheet that lists the classes, or counts them, is smaller than the manifest.
        name, *others = sorted(tables, key=lambda each: -len(tables[each][1]))
        above, cells = tables[name]
        for other in others:
            header = tables[other][1][tables[other][0]]
            if header == cells[above] or (
                count_known(header, self.renamed) > 1 and names_a_source(header)
            ):
                raise InputError(
                    f"{self.path}: the sheets {name!r} and {other!r} could both be the manifest; "
                    "save each in a file of its own"
                )
        return self._below_header(enumerate(cells[above:], above + 1))

    def _json_line(self, line: str) -> Row:
        try:
            value = parse_json(line)
        except InputError as error:
            raise InputError(f"{error}; each line must hold one object") from error
        return self._json_row(value)

    def _json_row(self, value: Any) -> Row:
        if not isinstance(value, dict):
            raise InputError("each row must be one JSON object, {...}")
        row = named_row(tuple(value), list(value.values()), self.renamed)
        self._check_has_needed(tuple(value))
        return row

    def _csv_cells(
        self, lines: Iterable[str], separator: str, first: int
    ) -> Iterator[tuple[int, list[str]]]:
        # Strict, because a stray quote would otherwise swallow the rows after it.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        number = first
        try:
            for cells in reader:
                yield number, cells
                number = first + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.path}, row {number} cannot be read ({error}); "
                'a cell that starts with " must end with one'
            ) from error

    def _below_header(self, rows: Iterator[tuple[int, list[str]]], advice: str = "") -> Rows:
        header = tuple(next(rows)[1])
        with located(self.path):
            positions = locate_fields(header, self.renamed)
            for field, column in self.renamed:
                if field in FIELDS and column is not None and field not in positions:
                    raise InputError(f"there is no column {column!r}, which data.columns names")
            self._check_has_needed(header)
        for number, cells in rows:
            if "".join(cells[len(header) :]).strip():
                yield number, InputError(f"more cells than the header has; {advice}")
            elif "".join(cells).strip() and tuple(cells) != header:
                yield number, _or_fault(named_row, header, cells, self.renamed)

    def _find_header(self, rows: Sequence[Sequence[str]]) -> int | None:
        """How many rows stand above it, as titles may."""
        counts = [min(2, count_known(cells, self.renamed)) for cells in rows]
        if not any(counts):
            return None
        found = [above for above, count in enumerate(counts) if count == max(counts)]
        # A lone "Examples" is a title, if a lone "text" follows.
        return next((n for n in found if counts[n] > 1 or names_a_source(rows[n])), found[0])

    def _count_known(self, line: str, separator: str) -> int:
        return count_known(_split(line, separator), self.renamed)

    def _check_has_needed(self, header: tuple[str, ...]) -> None:
        if locate_fields(header, self.renamed).keys().isdisjoint(self.needed):
            found = ", ".join(repr(name) for name in header[:COLUMNS_SHOWN] if name.strip())
            advice = f"; name the right column with data.columns.{self.needed[-1]}=... or the like"
            raise InputError(
                f"it has none of {', '.join(self.needed)}, only {found or 'nothing'}"
                + advice * (self.needed[-1] in FIELDS)
            )

    def _no_header(self) -> InputError:
        if self.needed[-1] not in FIELDS:
            return InputError(f"{self.path}: no header names the column {self.needed[-1]}")
        return InputError(
            f"{self.path}: no header names any of the columns label, {', '.join(self.needed)}; "
            "add one, or name yours with data.columns.label=... and so on"
        )


def _split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return []


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f" at line {error.lineno}" if "\n" in text.strip() else ""
        raise InputError(f"not valid JSON{place} ({error.msg})") from error
    except (ValueError, RecursionError) as error:
        raise InputError("not valid JSON (too large)") from error


def _or_fault(make_row: Callable[..., Row], *arguments: Any) -> Row | InputError:
    try:
        return make_row(*arguments)
    except InputError as fault:
        return fault
