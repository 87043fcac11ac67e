"""Reading labelled data, with every check that can be made before the long stages."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from suc_torch.data.columns import Columns
from suc_torch.data.converters.agents.agent import Agent
from suc_torch.data.corpus import sample
from suc_torch.data.manifest import BadRow, read_input
from suc_torch.data.records import Records
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, raise_faults
from suc_torch.progress import track
from suc_torch.sharing import gathered, shared

SPLIT_NAMES = ("train", "training", "dev", "val", "valid", "validation", "test", "eval")


def read_labelled(
    paths: Mapping[str, Path | Records | Agent],
    columns: Columns | None = None,
    limit: int | None = None,
    channel: int | None = None,
    partly_labelled: Collection[str] = (),
) -> dict[str, list[Utterance]]:
    """Read named splits and open every file that they refer to, reporting all faults at once.

    Args:
        partly_labelled: The splits in which a row may lack a label.
    """
    splits, faults = {}, []
    for split, path in paths.items():
        try:
            entries = (
                path.examples
                if isinstance(path, Agent)
                else read_input(path, columns, channel, unique_ids=True)
            )
        except InputError as error:
            faults.append(error)
            continue
        faults += [entry.error for entry in entries if isinstance(entry, BadRow)]
        utterances = [entry for entry in entries if isinstance(entry, Utterance)]
        if utterances and all(utterance.label is None for utterance in utterances):
            faults.append(InputError(_no_labels(path)))
        elif (
            isinstance(path, Path)
            and path.is_dir()
            and utterances
            and _are_splits({each.label for each in utterances})
        ):
            advice = "its sub-folders are splits; name each, as data.train=, data.dev=, data.test="
            faults.append(InputError(f"{path}: {advice}"))
        else:
            splits[split] = sample(utterances, limit)
    return checked(splits, faults, partly_labelled)


def checked(
    splits: Mapping[str, Sequence[Utterance]],
    earlier_faults: Sequence[InputError] = (),
    partly_labelled: Collection[str] = (),
) -> dict[str, list[Utterance]]:
    """Open each row's file and keep its digest. Raise all the faults at once."""
    faults = list(earlier_faults)
    sizes = [len(rows) for rows in splits.values()]
    if any(other != sizes for other in gathered(sizes)):
        raise_faults([*faults, InputError("every node must see the same data")])
    opened: dict[str, list[Utterance]] = {split: [] for split in splits}
    for split, rows in splits.items():
        for row, result in zip(rows, shared(partial(_fingerprints, split), rows), strict=True):
            if row.label is None and split not in partly_labelled:
                faults.append(InputError(f"{_place(row)}: it has no label"))
            if isinstance(result, InputError):
                faults.append(result)
            else:
                opened[split].append(replace(row, digest=result) if result else row)
    raise_faults(faults)
    return opened


def _fingerprints(split: str, utterances: Sequence[Utterance]) -> list[str | InputError]:
    results: list[str | InputError] = []
    for utterance in track(utterances, f"Checking the {split} set"):
        try:
            results.append(utterance.fingerprint())
        except InputError as error:
            results.append(error)
    return results


def _place(utterance: Utterance) -> str:
    return utterance.origin or str(utterance.audio.path if utterance.audio else utterance.id)


def _are_splits(labels: set[str | None]) -> bool:
    return all((label or "").lower() in SPLIT_NAMES for label in labels)


def _no_labels(path: object) -> str:
    if isinstance(path, Path) and path.is_dir():
        return f"{path}: to label the recordings, put those of each class in a sub-folder"
    return f"{path}: no row has a label; call that column 'label', or set data.columns.label=..."
