"""A filler and its ranker, taken apart into JSON values and tensors, and put together again."""

from typing import Self

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from suc_torch.data.text import Normaliser
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import NgramTrie
from suc_torch.slots.filler import SlotFiller
from suc_torch.slots.ranking import ReadingRanker
from suc_torch.slots.tagger import Tagger
from suc_torch.slots.values import SlotValues, Value

PREFIX = "slots."


class SlotsDescription(BaseModel):
    names: list[str]
    slots_by_class: list[list[int]]
    vocabulary: list[str]
    values: dict[str, dict[str, Value]]
    frame_vocabulary: list[str]
    repeatable: list[str]

    @classmethod
    def of(cls, filler: SlotFiller, ranker: ReadingRanker) -> tuple[Self, dict[str, Tensor]]:
        description = cls(
            names=filler.tagger.names,
            slots_by_class=filler.tagger.slots_by_class,
            vocabulary=filler.tagger.vocabulary,
            values=filler.values.by_slot,
            frame_vocabulary=filler.frames.vocabulary,
            repeatable=filler.repeatable,
        )
        keys = {f"{PREFIX}frame_keys": torch.tensor(filler.frames.trie.longer_keys)}
        return description, _modules(filler, ranker).state_dict(prefix=PREFIX) | keys

    def build(
        self, tensors: dict[str, Tensor], normalise: Normaliser
    ) -> tuple[SlotFiller, ReadingRanker]:
        """Takes its own out of `tensors`."""
        own = {
            n.removeprefix(PREFIX): tensors.pop(n) for n in list(tensors) if n.startswith(PREFIX)
        }
        filler = SlotFiller(
            Tagger(self.names, self.slots_by_class, self.vocabulary).eval(),
            SlotValues(self.values, normalise),
            NgramLM(NgramTrie(self.frame_vocabulary, own.pop("frame_keys").numpy())),
            self.repeatable,
        )
        _modules(filler, ranker := ReadingRanker()).load_state_dict(own)
        return filler, ranker


def _modules(filler: SlotFiller, ranker: ReadingRanker) -> nn.Module:
    return nn.ModuleDict({"tagger": filler.tagger, "frames": filler.frames, "ranker": ranker})
