"""Reading text, and writing files so that a crash never leaves half of one."""

import gzip
import io
import json
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import webencodings
from pydantic import AfterValidator

from suc_torch.errors import InputError

BLOCK_BYTES = 2**20
MAX_LINE_LENGTH = 16_000_000

# In a setting: shells do not all expand the tilde in `key=~/data`.
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


def read_text(path: Path) -> str:
    """A file's text: UTF-8, or UTF-16 with a byte-order mark; gzipped if it is named `.gz`."""
    return "".join(_read_chunks(path))


def read_lines(path: Path) -> Iterator[str]:
    """As `read_text`, a line at a time, so that a line past the limit is never held whole."""
    pending, number = "", 1
    for chunk in _read_chunks(path):
        *whole, pending = (pending + chunk).split("\n")
        yield from (line + "\n" for line in whole)
        number += len(whole)
        if len(pending) > MAX_LINE_LENGTH:
            raise InputError(f"{path}, line {number}: over {MAX_LINE_LENGTH:,} characters long")
    if pending:
        yield pending


def _read_chunks(path: Path) -> Iterator[str]:
    newlines, lines_read = io.IncrementalNewlineDecoder(None, translate=True), 0
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            blocks = iter(partial(file.read, BLOCK_BYTES), b"")
            for chunk in webencodings.iter_decode(blocks, "utf-8", errors="strict")[0]:
                lines_read += chunk.count("\n")
                yield newlines.decode(chunk)
        yield newlines.decode("", final=True)
    except UnicodeDecodeError as error:
        line = lines_read + error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')"
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}")
    scratch.mkdir()
    try:
        yield scratch / path.name
        if path.is_dir() and (scratch / path.name).is_dir():
            path.rename(scratch / f"{path.name}.old")  # A rename cannot replace a full folder.
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    with replacing(path) as scratch:
        open_file = gzip.open if path.suffix == ".gz" else open
        with open_file(scratch, "wt", encoding="utf-8") as file:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
