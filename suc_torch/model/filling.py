"""Giving predictions their slots."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from suc_torch.model.decision import ClassScores
from suc_torch.model.discriminant import Discriminant
from suc_torch.model.prediction import Prediction
from suc_torch.nbest.lists import NBestLists
from suc_torch.slots.filler import Reading, SlotFiller, best_supported


class ReadList(NamedTuple):
    """The slots of each hypothesis of a list, and the belief in each."""

    readings: list[Reading]
    beliefs: list[float]


@torch.inference_mode()
def readings_of(
    filler: SlotFiller, discriminant: Discriminant, lists: NBestLists, scored: ClassScores
) -> Iterator[ReadList]:
    """Of each list, under its best class."""
    assert discriminant.ranker
    labels = scored.scores.argmax(axis=1).tolist()
    for row, readings in enumerate(filler.read([each.texts for each in lists], labels)):
        features = torch.tensor([each.features for each in readings])
        inputs = scored.by_hypothesis[row][: len(readings)], features, torch.tensor(lists[row].kind)
        log_beliefs = discriminant.ranker(*(each[None].to(discriminant.device) for each in inputs))
        yield ReadList(readings, log_beliefs[0].exp().tolist())


def with_slots(
    predictions: Sequence[Prediction], lists: NBestLists, read: Iterable[ReadList]
) -> list[Prediction]:
    filled = []
    for prediction, nbest, (readings, beliefs) in zip(predictions, lists, read, strict=True):
        best = best_supported(readings, beliefs)
        slots = [] if prediction.reason == "no_speech" else readings[best].filled_slots()
        filled.append(replace(prediction, text=nbest.originals[best], slots=slots))
    return filled
