"""A CTC model's output for one utterance, in memory or on disk."""

import zipfile
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.alphabet import Alphabet
from suc_torch.errors import InputError, first_line, located

MAX_BYTES = 256 * 2**20

LogProbs = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Emissions:
    """Log-probabilities of each token at each frame.

    Attributes:
        source: The array, a `.npy` file, or a `.npz` file that holds it under `key`.
    """

    source: LogProbs | Path
    alphabet: Alphabet
    key: str = ""

    def load(self) -> LogProbs:
        """Returns: (frames, tokens)."""
        if not isinstance(self.source, Path):
            return self.source
        with located(self.source):
            return as_log_probs(_read_array(self.source, self.key), self.alphabet)

    def in_memory(self) -> Emissions:
        """The same emissions, read and checked once."""
        return Emissions(self.load(), self.alphabet)

    def has_letters(self) -> bool:
        """Whether a letter is the likeliest token of any frame."""
        return bool(self.greedy_text())

    def greedy_text(self) -> str:
        """The likeliest token of each frame, read without a language model."""
        return self.alphabet.read_alignment(self.load().argmax(axis=1).tolist())


def as_log_probs(values: Any, alphabet: Alphabet) -> LogProbs:
    """Check emissions. Logits pass too: a constant added to a frame changes no ranking."""
    array = np.asarray(values)
    if array.ndim != 2 or array.shape[1] != len(alphabet.tokens):
        raise InputError(
            f"emissions must have the shape (frames, {len(alphabet.tokens)} tokens), "
            f"not {array.shape}"
        )
    if array.dtype.kind not in "fi":
        raise InputError(f"emissions must be numbers, not {array.dtype}")
    array = array.astype(np.float32, copy=False)
    if not (array < np.inf).all():
        raise InputError("the emissions hold NaN or +inf")
    if array.size and array.min() >= 0 and np.allclose(array.sum(axis=1), 1, atol=0.01):
        raise InputError("the emissions are probabilities; give their natural logs")
    return array


def _read_array(path: Path, key: str) -> NDArray[Any]:
    try:
        if path.suffix.lower() == ".npz":
            archive = _open_archive(path, path.stat().st_mtime_ns)
            assert archive.zip is not None
            if archive.zip.getinfo(f"{key}.npy").file_size <= MAX_BYTES:
                return archive[key]
        elif path.stat().st_size <= MAX_BYTES:
            return np.load(path)
    except KeyError:
        raise InputError(f"it has no array named {key!r}, the row's id") from None
    except OSError as error:
        raise InputError(error.strerror or first_line(error)) from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError("this is not a NumPy file of numbers, or it is damaged") from error
    raise InputError(f"the emissions of one utterance may take {MAX_BYTES // 2**20} MiB")


@lru_cache(maxsize=8)
def _open_archive(path: Path, modified: int) -> np.lib.npyio.NpzFile:
    # Opening reads the whole index, which would make a pass over an archive quadratic.
    return np.lib.npyio.NpzFile(path.open("rb"), own_fid=True)
