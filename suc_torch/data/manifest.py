"""Manifests and folders of recordings, read as utterances."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from suc_torch.data import fields
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.audio import AUDIO_SUFFIXES, Audio
from suc_torch.data.columns import SOURCE_FIELDS, Columns, Row
from suc_torch.data.emissions import Emissions
from suc_torch.data.records import Records
from suc_torch.data.slots import parse_slots, read_marks, slot_rows
from suc_torch.data.tables import Rows, read_rows
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, located

log = logging.getLogger(__name__)

# A folder that holds one of these is described by it.
FOLDER_MANIFESTS = ("metadata.csv", "metadata.jsonl")
# Past this many rows, memory matters more than the time that packing their lists takes.
ROWS_UNPACKED = 20_000


class BadRow(NamedTuple):
    """Stands in the place of a row that cannot be used."""

    id: str
    error: InputError


def read_input(
    path: Path | Records,
    columns: Columns | None = None,
    channel: int | None = None,
    unique_ids: bool = False,
) -> list[Utterance | BadRow]:
    """Read a manifest, a recording, or a folder of recordings. No recording is opened yet.

    Args:
        channel: For recordings that name none.
        unique_ids: Whether a row that repeats an `id` is a bad one.
    """
    entries: Sequence[Utterance | BadRow]
    if isinstance(path, Records):
        entries = _parse_rows(path.read_rows(columns or {}), str(path), Path(), unique_ids)
    elif not path.exists():
        raise InputError(f"{path}: no such file or folder")
    elif manifests := [path / name for name in FOLDER_MANIFESTS if (path / name).is_file()]:
        return read_input(manifests[0], columns, channel, unique_ids)
    elif path.is_dir():
        entries = _read_folder(path)
    elif path.suffix.lower() in AUDIO_SUFFIXES:
        entries = [Utterance(id=str(path), audio=Audio(path))]
    else:
        entries = _parse_rows(read_rows(path, columns or {}), str(path), path.parent, unique_ids)
    return [
        replace(each, audio=replace(each.audio, channel=channel))
        if isinstance(each, Utterance) and each.audio and each.audio.channel is None
        else each
        for each in entries
    ]


def manifest_row(utterance: Utterance) -> dict[str, Any]:
    """The utterance as a JSON Lines row, with its N-best list if it has one, or else its audio."""
    row = {name: getattr(utterance, name) for name in ("id", "label", "text", "context", "speaker")}
    row["slots"] = None if utterance.slots is None else slot_rows(utterance.slots)
    row["synthetic"] = utterance.synthetic or None
    if utterance.nbest is not None:
        row["nbest"] = [_without_gaps(hypothesis._asdict()) for hypothesis in utterance.nbest]
    elif audio := utterance.audio:
        row["audio"] = str(audio.path.absolute())
        row |= {
            "offset": audio.offset or None,
            "duration": audio.duration,
            "channel": audio.channel,
        }
    return _without_gaps(row)


def describing_fields(row: Row) -> dict[str, Any]:
    """What the row says about an utterance, apart from its id and its speech."""
    parsed = {field: parse(row[field], field) for field, parse in _PARSERS.items() if field in row}
    text, marked = read_marks(parsed.get("text", ""))
    if marked and parsed.get("slots"):
        raise InputError("it has both slots and marks in its text; keep one of them")
    return parsed | {"text": text, "slots": marked} if marked else parsed


def _without_gaps(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if value is not None}


def _read_folder(folder: Path) -> list[Utterance]:
    """A recording's label is the sub-folder that it is in."""
    files = (
        Path(top, name) for top, _, names in os.walk(folder, followlinks=True) for name in names
    )
    names = sorted(file.relative_to(folder) for file in files)
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if others := [name for name in names if name.suffix.lower() not in AUDIO_SUFFIXES]:
        message = "warning: %s: %d file(s) are not named as recordings and are left out, such as %s"
        log.warning(message, folder, len(others), others[0])
    utterances = [
        Utterance(
            id=name.as_posix(),
            label=fields.parse_name(name.parts[0], "label") if len(name.parts) > 1 else None,
            audio=Audio(folder / name),
        )
        for name in names
        if name.suffix.lower() in AUDIO_SUFFIXES
    ]
    if not utterances:
        raise InputError(f"{folder}: the folder holds no recordings")
    return utterances


def _parse_rows(rows: Rows, path: str, folder: Path, unique_ids: bool) -> list[Utterance | BadRow]:
    alphabet = cache(lambda: Alphabet.from_file(folder / "tokens.txt"))
    entries: list[Utterance | BadRow] = []
    first_rows: dict[str, int] = {}
    for number, row in rows:
        origin, name = f"{path}, row {number}", str(len(entries) + 1)
        try:
            with located(origin):
                if isinstance(row, InputError):
                    raise row
                name = fields.parse_text(row.get("id", _audio_name(row) or name), "id")
                if unique_ids and "id" in row and first_rows.setdefault(name, number) != number:
                    raise InputError(f"row {first_rows[name]} has the same id, {name}")
                utterance = _parse_row(row, name, origin, folder, alphabet)
                entries.append(utterance if len(entries) < ROWS_UNPACKED else utterance.packed())
        except InputError as error:
            entries.append(BadRow(name, error))
    if not entries:
        raise InputError(f"{path}: it has no rows")
    return entries


def _audio_name(row: Row) -> str | None:
    if not isinstance(row.get("audio"), str):
        return None
    return f"{row['audio']}@{row['offset']}" if "offset" in row else str(row["audio"])


def _parse_row(
    row: Row, name: str, origin: str, folder: Path, alphabet: Callable[[], Alphabet]
) -> Utterance:
    if not row.keys() & SOURCE_FIELDS:
        raise InputError(f"it has none of {', '.join(SOURCE_FIELDS)}")
    parsed = describing_fields(row)
    if "nbest" in row:
        parsed["nbest"] = fields.parse_nbest(row["nbest"])
    elif "emissions" in row:
        parsed["emissions"] = Emissions(_path(row, "emissions", folder), alphabet(), key=name)
    elif isinstance(row.get("audio"), Audio):
        parsed["audio"] = row["audio"]
    elif "audio" in row:
        parsed["audio"] = Audio(
            _path(row, "audio", folder),
            offset=fields.parse_number(row.get("offset", 0), "offset", low=0),
            duration=(
                fields.parse_number(row["duration"], "duration", low=0)
                if "duration" in row
                else None
            ),
            channel=fields.parse_channel(row["channel"]) if "channel" in row else None,
        )
    return Utterance(id=name, origin=origin, **parsed)


_PARSERS: dict[str, Callable[[Any, str], Any]] = {
    "label": fields.parse_name,
    "speaker": fields.parse_name,
    "text": fields.parse_text,
    "context": fields.parse_text,
    "slots": parse_slots,
    "synthetic": fields.parse_flag,
}


def _path(row: Row, field: str, folder: Path) -> Path:
    return folder / fields.parse_text(row[field], field).replace("\\", "/")
