"""Reading text, and writing files so that a crash never leaves half of one."""

import gzip
import io
import json
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import webencodings
from pydantic import AfterValidator

from suc_torch.errors import InputError

BLOCK_BYTES = 2**20
MAX_LINE_LENGTH = 16_000_000
# For the bytes of a file name that is not UTF-8. JSON reads these escapes back.
ESCAPE = "backslashreplace"


def expand_home(path: str | Path) -> Path:
    """Shells do not all expand the tilde in `key=~/data`. A name such as `~x.csv` stays."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's raises an error for that.


UserPath = Annotated[Path, AfterValidator(expand_home)]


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
    """Yield a scratch path for a file, which becomes `path` if the block succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def buffering(path: Path) -> Iterator[io.BytesIO]:
    """As `replacing`, for libraries that would not say why their own writing failed."""
    yield (content := io.BytesIO())
    with replacing(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors=ESCAPE)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    with replacing(path) as scratch:
        open_file = gzip.open if path.suffix == ".gz" else open
        with open_file(scratch, "wt", encoding="utf-8", errors=ESCAPE) as file:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
