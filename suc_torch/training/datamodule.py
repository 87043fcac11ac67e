"""The training lists: decoded again for each outer iteration, and served as padded batches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from suc_torch.classifiers.base import NOISE_WIDTH
from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import Utterance
from suc_torch.lm.trie import Indices
from suc_torch.model.batch import Batch, EncodedLists
from suc_torch.progress import track
from suc_torch.training.examples import class_weights
from suc_torch.training.folds import decode_folds
from suc_torch.training.settings import Recipe
from suc_torch.training.start import Start


class Step(NamedTuple):
    """A batch, the class and the weight of each list, and the parts that it is to update."""

    batch: Batch
    labels: Tensor
    weights: Tensor
    parts: tuple[str, ...]


class NBestDataModule(pl.LightningDataModule):
    """An epoch is an inner iteration. The trainer must reload the data for each."""

    def __init__(
        self, start: Start, utterances: Sequence[Utterance], recipe: Recipe, seed: int
    ) -> None:
        super().__init__()
        self.start, self.utterances, self.recipe, self.seed = start, utterances, recipe, seed
        self.labels = torch.from_numpy(start.train.labels)
        self.weights = torch.from_numpy(class_weights(start.train.labels, recipe.balance)).float()
        self._can_change = bool(recipe.lm_step) and any(
            isinstance(each.source, Emissions) for each in utterances
        )
        # The LM as this outer iteration began, so that a resumed run gets the same lists.
        self._outer, self._lm_change = 0, None
        self._lists: EncodedLists | None = None

    @property
    def lists(self) -> EncodedLists:
        if self._lists is None:
            model, folds, lists = self.start[:3]
            if self._lm_change is not None:
                lists = decode_folds(
                    model.recogniser, model.clean, self.utterances, folds, self._lm_change
                )
            self._lists = model.discriminant.encode(*lists)
        return self._lists

    def train_dataloader(self) -> "InnerIteration":
        assert self.trainer is not None
        epoch = self.trainer.current_epoch
        outer, inner = divmod(epoch, self.recipe.inner_iterations)
        # Not `inner == 0`: on resuming, Lightning asks once more for the finished epoch.
        if outer > self._outer and self._can_change:
            change = self.start.model.discriminant.lm_change()
            self.load_state_dict({"outer": outer, "lm_change": change})

        parts = tuple(self.recipe.step_sizes)
        passes = [(part,) for part in parts] if self.recipe.alternate else [parts]
        random = np.random.default_rng([self.seed, epoch])
        lists, size = self.lists, self.recipe.batch_size
        plan = [
            (group, updated)
            for updated in passes
            for group in lists.groups(random.permutation(len(lists)), size)
        ]
        share = slice(self.trainer.global_rank, None, self.trainer.world_size)
        name = f"Training, outer {outer + 1}, inner {inner + 1}"
        return InnerIteration(self, plan, share, int(random.integers(2**63)), name)

    def everything(self) -> Iterator[tuple[Batch, Tensor]]:
        """All the lists and their labels, on every device."""
        for group in self.lists.groups_of_like_size(self.recipe.batch_size):
            yield self.lists.batch(group), self.labels[group]

    def state_dict(self) -> dict[str, Any]:
        return {"outer": self._outer, "lm_change": self._lm_change}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self._outer, self._lm_change = state_dict["outer"], state_dict["lm_change"]
        self._lists = None


@dataclass
class InnerIteration:
    """The steps of one epoch, each padded when its turn comes.

    Attributes:
        plan: The lists of each step, and the parts that it updates.
        share: This process's part of each step's lists.
    """

    data: NBestDataModule
    plan: list[tuple[Indices, tuple[str, ...]]]
    share: slice
    seed: int
    name: str

    def __len__(self) -> int:
        return len(self.plan)

    def __iter__(self) -> Iterator[Step]:
        data, random = self.data, torch.Generator().manual_seed(self.seed)
        for group, parts in track(self.plan, self.name):
            noise = torch.rand(len(group), NOISE_WIDTH, generator=random)[self.share]
            rows = group[self.share].copy()
            yield Step(data.lists.batch(rows, noise), data.labels[rows], data.weights[rows], parts)
