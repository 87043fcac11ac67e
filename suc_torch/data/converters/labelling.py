"""Joining a spreadsheet of labels to converted utterances."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from suc_torch.data.audio import AUDIO_SUFFIXES
from suc_torch.data.columns import Columns, Row
from suc_torch.data.fields import parse_text
from suc_torch.data.manifest import describing_fields
from suc_torch.data.tables import read_rows
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, located, raise_faults

log = logging.getLogger(__name__)


def with_labels(utterances: Sequence[Utterance], path: Path, columns: Columns) -> list[Utterance]:
    """Rows are matched by `id`, or else by the name of their recording, without its suffix."""
    described, faults = {}, []
    for number, row in read_rows(path, columns, needed=("audio", "id")):
        try:
            with located(f"{path}, row {number}"):
                if isinstance(row, InputError):
                    raise row
                if (key := _key(row)) in described:
                    raise InputError(f"{key} is listed twice")
                described[key] = describing_fields(row)
        except InputError as error:
            faults.append(error)
    raise_faults(faults)

    keys = [_without_suffix(each.id) for each in utterances]
    if described.keys().isdisjoint(keys):
        raise InputError(f"{path}: no row has the id of an utterance, such as {keys[0]}")
    if unlabelled := [key for key in keys if "label" not in described.get(key, {})]:
        log.warning(
            "warning: %d utterance(s) have no label: %s", len(unlabelled), _some(unlabelled)
        )
    if unused := sorted(described.keys() - set(keys)):
        log.warning("warning: %d row(s) of %s match nothing: %s", len(unused), path, _some(unused))
    return [replace(u, **described.get(key, {})) for u, key in zip(utterances, keys, strict=True)]


def _key(row: Row) -> str:
    if "id" in row:
        return _without_suffix(parse_text(row["id"], "id"))
    if "audio" in row:
        return PureWindowsPath(parse_text(row["audio"], "audio")).stem
    raise InputError("it has neither an id nor a recording's name")


def _without_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in AUDIO_SUFFIXES else name


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + ", ..." * (len(names) > 5)
