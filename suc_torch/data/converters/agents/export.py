"""The files of an export: an archive, a folder or one file. Nothing is unpacked onto the disk."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import webencodings

from suc_torch.errors import InputError, first_line, located

SUFFIXES = (".json", ".yml", ".yaml")
MAX_BYTES = 256 * 2**20
MAX_FILES = 50_000
# Python unpacks the other methods with no bound on what one read may yield.
COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class Export:
    """Its JSON and YAML files, by their paths within it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.files = dict(sorted(_read_files(path)))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{path}: it cannot be unzipped ({first_line(error)})") from error

    def find(self, pattern: str) -> list[PurePosixPath]:
        """The pattern matches the end of a path, so a folder around the export does no harm."""
        return [name for name in self.files if name.match(pattern)]

    def place(self, name: PurePosixPath) -> str:
        return str(self.path if self.path.name == str(name) else f"{self.path}, {name}")

    @contextmanager
    def text(self, name: PurePosixPath) -> Iterator[str]:
        """Whatever goes wrong in the block is put down to that file."""
        with located(self.place(name)):
            try:
                yield webencodings.decode(self.files[name], "utf-8", errors="strict")[0]
            except InputError:
                raise
            except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
                raise InputError(f"it is not as an export has it ({cause})") from error

    @contextmanager
    def json(self, name: PurePosixPath) -> Iterator[Any]:
        with self.text(name) as text:
            yield json.loads(text)


def _read_files(path: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    if path.suffix.lower() == ".zip" and path.is_file():
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if _is_wanted(each.filename)]
            _check_size(path, [each.file_size for each in members])
            for member in members:
                if member.compress_type not in COMPRESSIONS:
                    raise InputError(f"{path}: zip it again, with the usual method (deflate)")
                with archive.open(member) as file:  # It ends at the size that was checked.
                    yield _name(member.filename), file.read(member.file_size)
        return
    folder, files = (path, path.rglob("*")) if path.is_dir() else (path.parent, [path])
    named = {str(each.relative_to(folder)): each for each in files if each.is_file()}
    wanted = {name: file for name, file in named.items() if file == path or _is_wanted(name)}
    _check_size(path, [file.stat().st_size for file in wanted.values()])
    yield from ((_name(name), file.read_bytes()) for name, file in wanted.items())


def _name(text: str) -> PurePosixPath:
    return PurePosixPath(text.replace("\\", "/"))


def _is_wanted(text: str) -> bool:
    name = _name(text)
    return name.suffix.lower() in SUFFIXES and not any(part[0] == "." for part in name.parts)


def _check_size(path: Path, sizes: list[int]) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_BYTES:
        raise InputError(
            f"{path}: an export may hold {MAX_FILES:,} files and {MAX_BYTES // 2**20} MiB at most"
        )
