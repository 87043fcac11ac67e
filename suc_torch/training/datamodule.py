"""The training lists: decoded again for each outer iteration, and served as padded batches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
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
from suc_torch.model.model import HYPOTHESES_IN_A_BATCH
from suc_torch.progress import track
from suc_torch.sharing import own_share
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
    """An epoch is an inner iteration. The trainer must reload the data for each.

    Each process decodes and holds only its own `rows` of the training set. All draw the same
    batches from the whole, and each takes those lists of a batch that it has.
    """

    def __init__(
        self, start: Start, utterances: Sequence[Utterance], recipe: Recipe, seed: int
    ) -> None:
        super().__init__()
        self.start, self.utterances, self.recipe, self.seed = start, utterances, recipe, seed
        self.rows, labels = range(len(utterances))[own_share()], start.train.labels
        self.labels = torch.from_numpy(labels[self.rows])
        self.weights = torch.from_numpy(class_weights(labels, recipe.balance)[self.rows]).float()
        self._can_change = bool(recipe.lm_step) and any(
            isinstance(each.source, Emissions) for each in utterances
        )
        # The LM as this outer iteration began, so that a resumed run gets the same lists.
        self._outer, self._lm_change = 0, None
        self._lists: EncodedLists | None = None

    @property
    def lists(self) -> EncodedLists:
        if self._lists is None:
            model, folds, change = self.start.model, self.start.folds, self._lm_change
            lists = [self.start.train.lists[row] for row in self.rows]
            if change is not None:
                lists = decode_folds(
                    model.recogniser, model.clean, self.utterances, folds, change, self.rows
                )
            self._lists = model.discriminant.encode(lists)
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
        count, size = len(self.utterances), self.recipe.batch_size
        plan = [
            (group, updated)
            for updated in passes
            for group in np.split(random.permutation(count), range(size, count, size))
        ]
        name = f"Training, outer {outer + 1}, inner {inner + 1}"
        return InnerIteration(self, self.lists, plan, int(random.integers(2**63)), name)

    def own_lists(self) -> Iterator[tuple[Batch, Tensor]]:
        """All that this process has, and their labels."""
        for group in self.lists.groups_of_like_size(HYPOTHESES_IN_A_BATCH):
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
        plan: The rows of each step, over all processes, and the parts that it updates.
    """

    data: NBestDataModule
    lists: EncodedLists
    plan: list[tuple[Indices, tuple[str, ...]]]
    seed: int
    name: str

    def __len__(self) -> int:
        return len(self.plan)

    def __iter__(self) -> Iterator[Step]:
        data, random = self.data, torch.Generator().manual_seed(self.seed)
        # One step ahead, so that the bar ends before Lightning stops asking and the log goes on.
        for (rows, parts), _ in pairwise(chain(track(self.plan, self.name), self.plan[:1])):
            places, owners = np.divmod(rows, data.rows.step)
            is_own = owners == data.rows.start
            own, noise = (
                places[is_own],
                torch.rand(len(rows), NOISE_WIDTH, generator=random)[is_own],
            )
            yield Step(self.lists.batch(own, noise), data.labels[own], data.weights[own], parts)
