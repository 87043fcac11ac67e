"""Reading labelled data, with every check that can be made before the long stages."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from suc_torch.data.audio import Audio
from suc_torch.data.corpus import sample
from suc_torch.data.emissions import Emissions
from suc_torch.data.manifest import BadRow, read_input
from suc_torch.data.tables import Columns
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, located, raise_faults
from suc_torch.progress import track

log = logging.getLogger(__name__)

SPLIT_NAMES = ("train", "training", "dev", "val", "valid", "validation", "test", "eval")


def read_labelled(
    paths: Mapping[str, Path],
    columns: Columns | None = None,
    limit: int | None = None,
    channel: int | None = None,
) -> dict[str, list[Utterance]]:
    """Read named splits and open every file that they refer to, reporting all faults at once."""
    splits, faults = {}, []
    for split, path in paths.items():
        try:
            entries = read_input(path, columns, channel, unique_ids=True)
        except InputError as error:
            faults.append(error)
            continue
        faults += [entry.error for entry in entries if isinstance(entry, BadRow)]
        utterances = [entry for entry in entries if isinstance(entry, Utterance)]
        if utterances and all(utterance.label is None for utterance in utterances):
            faults.append(InputError(_no_labels(path)))
        elif path.is_dir() and utterances and _are_splits({each.label for each in utterances}):
            advice = "its sub-folders are splits; name each, as data.train=, data.dev=, data.test="
            faults.append(InputError(f"{path}: {advice}"))
        else:
            splits[split] = sample(utterances, limit)
    raise_faults(faults + check_splits(splits))
    return splits


def check_splits(splits: Mapping[str, Sequence[Utterance]]) -> list[InputError]:
    """Return the faults, and warn of what is likely to be one."""
    faults = []
    first_rows: dict[bytes, tuple[str, Utterance]] = {}
    leaks = defaultdict(list)
    for split, utterances in splits.items():
        for utterance in track(utterances, f"Checking the {split} set"):
            if utterance.label is None:
                faults.append(InputError(f"{_place(utterance)}: it has no label"))
            try:
                with located(utterance.origin):
                    digest = _open_source(utterance)
            except InputError as error:
                faults.append(error)
                continue
            if digest:
                first_split, first = first_rows.setdefault(digest, (split, utterance))
                if first_split != split:
                    leaks[split, first_split].append((utterance, first))
    for (split, first_split), pairs in leaks.items():
        message = "warning: %d %s recording(s) are also in %s, which flatters the result: %s is %s"
        log.warning(message, len(pairs), split, first_split, *map(_place, pairs[0]))
    _warn_of_similar_labels({row.label for rows in splits.values() for row in rows if row.label})
    return faults


def _open_source(utterance: Utterance) -> bytes | None:
    """Returns a digest of the recording, if there is one."""
    if isinstance(utterance.source, Emissions):
        utterance.source.load()
    elif isinstance(utterance.source, Audio):
        return hashlib.sha256(utterance.source.load().samples.tobytes()).digest()
    return None


def _warn_of_similar_labels(labels: set[str]) -> None:
    spellings = defaultdict(list)
    for label in sorted(labels):
        spellings[label.casefold()].append(repr(label))
    for names in spellings.values():
        if len(names) > 1:
            message = "warning: the labels %s differ only in case, and count as different classes"
            log.warning(message, " and ".join(names))


def _place(utterance: Utterance) -> str:
    return utterance.origin or str(utterance.audio.path if utterance.audio else utterance.id)


def _are_splits(labels: set[str | None]) -> bool:
    return all((label or "").lower() in SPLIT_NAMES for label in labels)


def _no_labels(path: Path) -> str:
    if path.is_dir():
        return f"{path}: to label the recordings, put those of each class in a sub-folder"
    return f"{path}: no row has a label; call that column 'label', or set data.columns.label=..."
