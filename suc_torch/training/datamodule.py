"""The training lists: decoded again for each outer iteration, and served as padded batches."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
from torch import Tensor

from suc_torch.asr.recogniser import Recogniser
from suc_torch.data.corpus import Corpus
from suc_torch.lm.trie import Indices
from suc_torch.model.batch import Batch, EncodedLists
from suc_torch.model.model import Model
from suc_torch.progress import track
from suc_torch.training.settings import Recipe
from suc_torch.training.start import class_numbers


class Step(NamedTuple):
    """A batch, and the parts of the discriminant that it is to update."""

    batch: Batch
    labels: Tensor
    parts: tuple[str, ...]


class NBestDataModule(pl.LightningDataModule):
    """An epoch is an inner iteration. The trainer must reload the data for each."""

    def __init__(self, model: Model, corpus: Corpus, recipe: Recipe, seed: int) -> None:
        super().__init__()
        self.model, self.recipe, self.seed = model, recipe, seed
        self.utterances, self.labels = corpus.train, class_numbers(corpus)
        # It keeps the LM that the outer iteration began with, so a resumed run gets the same lists.
        recogniser = model.recogniser
        lm = copy.deepcopy(recogniser.lm, {id(recogniser.lm.trie): recogniser.lm.trie})
        self.recogniser = Recogniser(recogniser.acoustic_model, lm, recogniser.settings)
        self._outer = 0
        self._lists: EncodedLists | None = None

    @property
    def lists(self) -> EncodedLists:
        if self._lists is None:
            self._lists = self.model.encode(self.recogniser(self.utterances))
        return self._lists

    def train_dataloader(self) -> "InnerIteration":
        assert self.trainer is not None
        epoch = self.trainer.current_epoch
        outer, inner = divmod(epoch, self.recipe.inner_iterations)
        # Not `inner == 0`: on resuming, Lightning asks once more for the finished epoch.
        if outer > self._outer:
            self._outer = outer
            self.recogniser.lm.load_state_dict(self.model.recogniser.lm.state_dict())
            if self.recipe.lm_step and any(each.emissions for each in self.utterances):
                self._lists = None

        parts = tuple(self.recipe.step_sizes)
        passes = [(part,) for part in parts] if self.recipe.alternate else [parts]
        random = np.random.default_rng([self.seed, epoch])
        share = slice(self.trainer.global_rank, None, self.trainer.world_size)
        lists, size = self.lists, self.recipe.batch_size
        plan = [
            (group[share], updated)
            for updated in passes
            for group in lists.groups(random.permutation(len(lists)), size)
        ]
        return InnerIteration(self, plan, f"Training, outer {outer + 1}, inner {inner + 1}")

    def everything(self) -> Iterator[tuple[Batch, Tensor]]:
        """All the lists and their labels, on every device."""
        for group in self.lists.groups_of_like_size(self.recipe.batch_size):
            yield self.lists.batch(group), self.labels[group]

    def state_dict(self) -> dict[str, Any]:
        return {"outer": self._outer, "lm": self.recogniser.lm.state_dict()}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.recogniser.lm.load_state_dict(state_dict["lm"])
        self._outer, self._lists = state_dict["outer"], None


class InnerIteration:
    """The steps of one epoch, each padded when its turn comes."""

    def __init__(
        self, data: NBestDataModule, plan: list[tuple[Indices, tuple[str, ...]]], name: str
    ) -> None:
        self.data, self.plan, self.name = data, plan, name

    def __len__(self) -> int:
        return len(self.plan)

    def __iter__(self) -> Iterator[Step]:
        for group, parts in track(self.plan, self.name):
            yield Step(self.data.lists.batch(group), self.data.labels[group], parts)
