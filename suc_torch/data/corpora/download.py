"""Fetching the files of a corpus."""

import logging
from collections.abc import Mapping
from pathlib import Path

import pooch

from suc_torch.errors import InputError, first_line

log = logging.getLogger(__name__)


def fetch_missing(base_url: str, checksums: Mapping[str, str | None], folder: Path) -> None:
    """Download those of the files, named with their SHA-256, that `folder` lacks."""
    missing = [name for name in checksums if not (folder / name).is_file()]
    pooch.get_logger().setLevel(logging.WARNING)
    for index, name in enumerate(missing):
        log.info("Downloading %s/%s", base_url, name)
        target = folder / name
        try:
            pooch.retrieve(f"{base_url}/{name}", checksums[name], target.name, target.parent)
        except (OSError, ValueError) as error:  # ValueError is a wrong checksum.
            raise InputError(
                f"cannot download {name} ({first_line(error):.100}). Get "
                f"{', '.join(missing[index:])} from {base_url}/ and put them, "
                f"under the same names, in {folder}"
            ) from error
