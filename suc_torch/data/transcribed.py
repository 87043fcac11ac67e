"""Reading N-best lists with their transcripts, for rescoring."""

import logging
from collections.abc import Mapping
from pathlib import Path

from suc_torch.data.columns import Columns
from suc_torch.data.corpus import sample
from suc_torch.data.manifest import BadRow, read_input
from suc_torch.data.utterance import NBest, Utterance
from suc_torch.errors import InputError, raise_faults

log = logging.getLogger(__name__)

NEEDS_LISTS = "rescoring needs an nbest list; `suc decode` and `suc convert` make them"


def read_transcribed(
    paths: Mapping[str, Path], columns: Columns | None = None, limit: int | None = None
) -> dict[str, list[Utterance]]:
    """Read named splits, reporting all faults at once. Rows without a transcript are left out."""
    splits, faults = {}, []
    for split, path in paths.items():
        try:
            splits[split] = sample(_read_split(path, columns), limit)
        except InputError as error:
            faults.append(error)
    raise_faults(faults)
    return splits


def _read_split(path: Path, columns: Columns | None) -> list[Utterance]:
    entries = read_input(path, columns, unique_ids=True)
    rows = [entry for entry in entries if isinstance(entry, Utterance)]
    if rows and all(row.nbest is None for row in rows):
        raise InputError(f"{path}: {NEEDS_LISTS}")
    raise_faults(
        [entry.error for entry in entries if isinstance(entry, BadRow)]
        + [InputError(f"{row.origin}: {NEEDS_LISTS}") for row in rows if row.nbest is None]
    )
    if not (transcribed := [row for row in rows if row.text is not None]):
        raise InputError(
            f"{path}: no row has a transcript; call it 'text', or set data.columns.text=..."
        )
    lists = [row.nbest for row in transcribed if row.nbest and len(row.nbest) > 1]
    if 2 * sum(map(_rises, lists)) > len(lists):
        raise InputError(f"{path}: the scores rise down most lists; list the best, highest, first")
    if count := len(rows) - len(transcribed):
        log.warning("warning: %s: %d row(s) have no transcript, and are left out", path, count)
    if count := sum(not _is_scored(nbest) for nbest in lists):
        log.warning("%s: %d list(s) have no scores, so their order stands for them", path, count)
    return transcribed


def _rises(nbest: NBest) -> bool:
    first, last = nbest[0].score, nbest[-1].score
    return first is not None and last is not None and first < last


def _is_scored(nbest: NBest) -> bool:
    fields = ("score", "am_score", "confidence")
    return any(all(getattr(each, field) is not None for each in nbest) for field in fields)
