"""What training needs to know about the slots of each hypothesis."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from suc_torch.data.utterance import Slot
from suc_torch.nbest.gathering import Column, PerHypothesis
from suc_torch.nbest.lists import NBestLists
from suc_torch.slots.filler import FEATURES, SlotFiller

# The name of these columns among a batch's inputs. No scorer can have it.
SLOT_COLUMNS = "slots.targets"


class SlotTarget(NamedTuple):
    """A row's slots and its class's number, and a filler that has not learnt its values."""

    slots: Sequence[Slot]
    label: int
    filler: SlotFiller


def slot_columns(lists: NBestLists, targets: Sequence[SlotTarget | None]) -> list[Column]:
    """The features and the errors that `ReadingRanker` takes."""
    starts = lists.ragged.starts
    features, errors = np.zeros((starts[-1], len(FEATURES)), np.float32), np.full(starts[-1], -1)
    groups = defaultdict(list)
    for row, target in enumerate(targets):
        if target and len(lists[row].texts) > 1:
            groups[target.filler].append((row, target))
    for filler, members in groups.items():
        texts = [lists[row].texts for row, _ in members]
        all_readings = filler.read(texts, [target.label for _, target in members])
        for (row, target), readings in zip(members, all_readings, strict=True):
            hypotheses = slice(starts[row], starts[row + 1])
            features[hypotheses] = [each.features for each in readings]
            errors[hypotheses] = filler.values.errors([r.slots for r in readings], target.slots)
    return [PerHypothesis(features), PerHypothesis(errors)]
