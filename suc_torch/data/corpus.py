"""Training, dev and test sets."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.utterance import Utterance

DEV_SHARE = 0.15
MAX_DEV_SIZE = 3000
MIN_SPEAKERS_TO_KEEP_APART = 4
MAX_SPEAKER_SHARE = 2 / 3
MIN_CORE_ROWS = 20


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
    by_speaker = _by_speaker(utterances)
    held_out: set[int] = set()
    if len(by_speaker) >= MIN_SPEAKERS_TO_KEEP_APART:
        held_out = _hold_out(utterances, by_speaker, wanted, seed)
    if len(held_out) < wanted / 2:
        held_out = _hold_out(utterances, [[i] for i in range(len(utterances))], wanted, seed)
    return (
        [utterance for index, utterance in enumerate(utterances) if index not in held_out],
        [utterances[index] for index in sorted(held_out)],
    )


def speaker_folds(
    utterances: Sequence[Utterance], count: int, seed: int
) -> list[NDArray[np.int64]]:
    """The rows of up to `count` folds of like size, with no speaker in two unless one has most."""
    groups = _by_speaker(utterances)
    if max(map(len, groups), default=0) > MAX_SPEAKER_SHARE * len(utterances):
        groups = [[index] for index in range(len(utterances))]
    random.Random(seed).shuffle(groups)
    folds: list[list[int]] = [[] for _ in range(count)]
    for group in sorted(groups, key=len, reverse=True):
        min(folds, key=len).extend(group)
    return [np.sort(fold) for fold in folds if fold]


def _by_speaker(utterances: Sequence[Utterance]) -> list[list[int]]:
    """A row that names no speaker has one of its own."""
    groups = defaultdict(list)
    for index, utterance in enumerate(utterances):
        groups[utterance.speaker or index].append(index)
    return list(groups.values())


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


def split_off_core(
    utterances: list[Utterance], size: int, seed: int
) -> tuple[list[Utterance], list[Utterance]]:
    """That many rows, with the classes in proportion but a few of even the rarest; and the rest."""
    order = np.random.default_rng(seed).permutation(len(utterances)).tolist()
    seen, firsts = Counter[str | None](), []
    for row in order if len(utterances) > size else ():
        seen[utterances[row].label] += 1
        if seen[utterances[row].label] <= MIN_CORE_ROWS:
            firsts.append(row)
    is_core = np.zeros(len(utterances), bool)
    is_core[firsts] = True
    is_core[[row for row in order if not is_core[row]][: max(0, size - len(firsts))]] = True
    return list(compress(utterances, is_core)), list(compress(utterances, ~is_core))
