"""Rows that a program hands over, in place of a manifest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any, Self

import numpy as np

from suc_torch.data.audio import Audio, Waveform
from suc_torch.data.columns import Columns, Row, named_row
from suc_torch.errors import InputError


@dataclass(frozen=True)
class Records:
    """`name` stands for the file's in messages."""

    name: str
    rows: list[Any]

    @classmethod
    def of(cls, split: str, table: Any) -> Self:
        """From dicts, a pandas DataFrame or a Hugging Face Dataset."""
        if hasattr(table, "iterrows"):
            table = table.astype(object).where(table.notna(), None).to_dict("records")
        elif isinstance(table, Mapping) or not hasattr(table, "__iter__"):
            raise InputError(
                f"the {split} set must be a path, a list of dicts, a DataFrame or a Dataset"
            )
        rows = list(table)
        # A Dataset keeps each class as a number, with -1 for none.
        for column, feature in (getattr(table, "features", None) or {}).items():
            if names := getattr(feature, "names", None):
                rows = [
                    row | {column: names[row[column]] if row[column] >= 0 else None} for row in rows
                ]
        return cls(f"the {split} set", rows)

    def __str__(self) -> str:
        return self.name

    def read_rows(self, columns: Columns) -> Iterator[tuple[int, Row | InputError]]:
        """As `tables.read_rows`, counting from 0 as Python does."""
        for number, row in enumerate(self.rows):
            try:
                if not isinstance(row, Mapping):
                    raise InputError("each row must be a dict")
                cells = list(map(_plain, row.values()))
                yield number, named_row(tuple(map(str, row)), cells, tuple(columns.items()))
            except InputError as fault:
                yield number, fault


def _plain(cell: Any) -> Any:
    if isinstance(cell, PathLike):
        return fspath(cell)
    if isinstance(cell, np.ndarray | np.generic):
        return cell.tolist()
    # A Dataset's recording is such a dict, or a decoder that can be read like one.
    if hasattr(cell, "get_all_samples") or (isinstance(cell, Mapping) and "array" in cell):
        return Audio.of(Waveform.from_array(cell["array"], cell["sampling_rate"]))
    return cell["path"] if isinstance(cell, Mapping) and cell.get("path") else cell
