"""Results that are kept on disk."""

import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suc_torch.files import replacing

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class StoredArray:
    """An array in a `.npz` file, which NumPy reads each time that it needs the values."""

    path: Path
    key: str

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        with np.load(self.path) as arrays:
            return np.asarray(arrays[self.key], dtype)


def read_arrays(path: Path) -> Arrays | None:
    """None if the `.npz` file is missing or damaged: reading checks each array's CRC."""
    try:
        with path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file))
    except OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error:
        return None


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as scratch:
        np.savez(scratch, **arrays)


def cached_arrays(path: Path, compute: Callable[[], Arrays]) -> Arrays:
    if (arrays := read_arrays(path)) is None:
        write_arrays(path, arrays := compute())
    return arrays
