"""Labelled data: reading and checking it, and dividing it into training, dev and test sets."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from suc_torch.data.audio import Audio
from suc_torch.data.emissions import Emissions
from suc_torch.data.manifest import BadRow, read_input
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, located, raise_faults
from suc_torch.progress import track

log = logging.getLogger(__name__)

DEV_SHARE = 0.15
MAX_DEV_SIZE = 3000
MIN_SPEAKERS_TO_KEEP_APART = 4


class Corpus(NamedTuple):
    train: list[Utterance]
    dev: list[Utterance]
    test: list[Utterance]

    def map(self, change: Callable[[list[Utterance]], Iterable[Utterance]]) -> Self:
        """Change all the utterances in one call, which returns as many as it is given."""
        changed = iter(change(self.utterances))
        return type(self)(*([next(changed) for _ in split] for split in self))

    @property
    def utterances(self) -> list[Utterance]:
        return self.train + self.dev + self.test

    @property
    def labels(self) -> list[str]:
        return sorted({utterance.label for utterance in self.train if utterance.label is not None})


def read_labelled(
    paths: Mapping[str, Path], columns: Mapping[str, str] | None = None, limit: int | None = None
) -> dict[str, list[Utterance]]:
    """Read named splits and open every file that they refer to, reporting all faults at once."""
    splits, faults = {}, []
    for split, path in paths.items():
        try:
            entries = read_input(path, columns)
        except InputError as error:
            faults.append(error)
            continue
        faults += [entry.error for entry in entries if isinstance(entry, BadRow)]
        utterances = [entry for entry in entries if isinstance(entry, Utterance)]
        if utterances and all(utterance.label is None for utterance in utterances):
            faults.append(InputError(_no_labels(path)))
            continue
        splits[split] = sample(utterances, limit)
        faults += _faults(splits[split], f"Checking {path.name}")
    raise_faults(faults)
    return splits


def _no_labels(path: Path) -> str:
    if path.is_dir():
        return f"{path}: to label the recordings, put those of each class in a sub-folder"
    return f"{path}: no row has a label; call that column 'label', or set data.columns.label=..."


def _faults(utterances: Sequence[Utterance], description: str) -> list[InputError]:
    faults = []
    for utterance in track(utterances, description):
        try:
            with located(utterance.origin or utterance.id):
                if utterance.label is None:
                    raise InputError("it has no label")
            with located(utterance.origin):
                if isinstance(utterance.source, Audio | Emissions):
                    utterance.source.load()
        except InputError as error:
            faults.append(error)
    return faults


def sample(utterances: list[Utterance], limit: int | None) -> list[Utterance]:
    """At most `limit` rows, in order. A larger limit keeps the same rows, and so their cache."""
    if limit is None:
        return utterances
    shuffled = list(range(len(utterances)))
    random.Random(0).shuffle(shuffled)
    return [utterances[index] for index in sorted(shuffled[:limit])]


def split_off_dev(
    utterances: list[Utterance], seed: int
) -> tuple[list[Utterance], list[Utterance]]:
    """Hold some rows out, by speaker where there are enough. Each class keeps a training row."""
    wanted = min(MAX_DEV_SIZE, max(1, round(DEV_SHARE * len(utterances))))
    by_speaker = defaultdict(list)
    for index, utterance in enumerate(utterances):
        by_speaker[utterance.speaker or index].append(index)
    held_out: set[int] = set()
    if len(by_speaker) >= MIN_SPEAKERS_TO_KEEP_APART:
        held_out = _hold_out(utterances, list(by_speaker.values()), wanted, seed)
    if len(held_out) < wanted / 2:
        held_out = _hold_out(utterances, [[i] for i in range(len(utterances))], wanted, seed)
    return (
        [utterance for index, utterance in enumerate(utterances) if index not in held_out],
        [utterances[index] for index in sorted(held_out)],
    )


def _hold_out(
    utterances: Sequence[Utterance], groups: list[list[int]], wanted: int, seed: int
) -> set[int]:
    random.Random(seed).shuffle(groups)
    left = Counter(utterance.label for utterance in utterances)
    held_out: set[int] = set()
    for group in groups:
        if len(held_out) >= wanted:
            break
        taken = Counter(utterances[index].label for index in group)
        fits = len(held_out) + len(group) <= 2 * wanted
        if fits and all(count < left[label] for label, count in taken.items()):
            left.subtract(taken)
            held_out.update(group)
    return held_out
