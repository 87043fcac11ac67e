"""The training and dev lists, as padded batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from suc_torch.asr.adapters import Adapters
from suc_torch.data.bags import Indices
from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.word_errors import word_error_rates
from suc_torch.lm.ngram import NgramLM
from suc_torch.model.discriminant import Discriminant
from suc_torch.model.model import Model
from suc_torch.nbest.batch import NOISE_WIDTH, Batch, Corrections, EncodedLists
from suc_torch.nbest.lists import NBestList, NBestLists
from suc_torch.progress import track
from suc_torch.scorers.examples import Examples, class_weights
from suc_torch.sharing import own_part, own_places, own_share, shared
from suc_torch.slots.targets import SLOT_COLUMNS, SlotTarget, slot_columns
from suc_torch.training.adaptation import Adaptation, Recording
from suc_torch.training.folds import decode_held_out
from suc_torch.training.recipe import Recipe

DEV_LISTS_AT_ONCE = 256


class Rows(NamedTuple):
    """Utterances, their first lists, and what makes the model score them as if they were new."""

    utterances: list[Utterance]
    examples: Examples
    corrections: Corrections
    slot_targets: list[SlotTarget | None] | None = None

    def encoded(
        self, discriminant: Discriminant, lists: Sequence[NBestList], share: slice
    ) -> EncodedLists:
        """`lists` are those of a share of the rows."""
        lists = NBestLists.of(lists)
        corrections = {name: each[share] for name, each in self.corrections.items()}
        encoded = discriminant.encode(lists, corrections)
        if self.slot_targets is None:
            return encoded
        slots = {SLOT_COLUMNS: slot_columns(lists, self.slot_targets[share])}
        return replace(encoded, columns={**encoded.columns, **slots})

    @property
    def can_change(self) -> bool:
        """Whether another LM could give them other lists."""
        return any(isinstance(each.source, Emissions) for each in self.utterances)


class Step(NamedTuple):
    """A batch, the class and the weight of each list, the parts that it is to update, and the
    recordings that adapters are to hear.
    """

    batch: Batch
    labels: Tensor
    weights: Tensor
    parts: tuple[str, ...]
    recordings: Sequence[Recording] = ()


class Share:
    """This process's part of some rows, encoded. All draw their batches from the whole."""

    def __init__(
        self, model: Model, rows: Rows, own_lists: Sequence[NBestList], balance: float = 0
    ) -> None:
        self.lists = rows.encoded(model.discriminant, own_lists, own_share())
        self.rows, self.own_lists = rows, own_lists
        labels = rows.examples.labels
        weights = class_weights(labels, balance) if balance else np.ones(len(labels))
        self.labels, self.weights = (
            torch.tensor(own_part(labels)),
            torch.tensor(own_part(weights)).float(),
        )

    def step(self, rows: Indices, noise: Tensor | None = None, parts: tuple[str, ...] = ()) -> Step:
        """With those of `rows` that this process has."""
        places, is_own = own_places(rows)
        noise = None if noise is None else noise[is_own]
        return self.own_step(places, noise)._replace(parts=parts)

    def own_step(self, places: Indices, noise: Tensor | None = None) -> Step:
        """`places` count among this process's rows."""
        return Step(self.lists.batch(places, noise), self.labels[places], self.weights[places], ())

    def recordings(
        self, rows: Indices, adaptation: Adaptation, seeds: Sequence[int]
    ) -> list[Recording]:
        """Those of that `step`. A row is augmented alike whichever process has it."""
        share, transcripts = own_share(), self.rows.examples.transcripts
        found = (
            adaptation.read(
                place,
                self.rows.utterances[row],
                self.own_lists[row // share.step],
                transcripts[row],
                np.random.default_rng([*seeds, row]),
            )
            for place, row in enumerate(rows[rows % share.step == share.start])
        )
        return [each for each in found if each]


@dataclass
class _Loader:
    """Its steps are made when their turn comes, from the lists as they are then."""

    length: int
    steps: Callable[[], Iterator[Step]]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Step]:
        return self.steps()


class NBestDataModule(pl.LightningDataModule):
    """An epoch is an inner iteration.

    Args:
        lms: For each training row, an LM that has not seen its transcript.
    """

    def __init__(
        self,
        model: Model,
        train: Rows,
        lms: Sequence[NgramLM],
        dev: Rows,
        recipe: Recipe,
        seed: int,
        adaptation: Adaptation | None = None,
    ) -> None:
        super().__init__()
        self.model, self.train_rows, self.lms, self.dev_rows = model, train, lms, dev
        self.recipe, self.seed, self.adaptation = recipe, seed, adaptation
        self.train = Share(model, train, own_part(train.examples.lists), recipe.balance)
        self.decode_dev(Adapters())

    def decode_train(self, lm_change: Tensor, adapters: Adapters) -> None:
        model = self._listening_with(adapters)
        rows = list(zip(self.train_rows.utterances, self.lms, strict=True))
        lists = decode_held_out(model.recogniser, model.prepare_lists, own_part(rows), lm_change)
        self.train = Share(model, self.train_rows, lists, self.recipe.balance)

    def decode_dev(self, adapters: Adapters) -> None:
        """With the model's LM as it is now."""
        model, utterances = self._listening_with(adapters), self.dev_rows.utterances
        recognised = shared(model.recogniser, utterances)
        self.dev = Share(model, self.dev_rows, model.prepare_lists(own_part(recognised)))
        lists = [each.nbest or [] for each in recognised]
        self.dev_wer, self.dev_oracle_wer = word_error_rates(utterances, lists, model.normalise)

    def adapters(self) -> Adapters:
        """As they are now."""
        return self.adaptation.values() if self.adaptation else Adapters()

    def train_dataloader(self) -> _Loader:
        return _Loader(len(self._plan(np.random.default_rng(0))), self._training_steps)

    def val_dataloader(self) -> _Loader:
        groups = _in_groups(np.arange(len(self.dev_rows.utterances)), DEV_LISTS_AT_ONCE)
        return _Loader(len(groups), lambda: (self.dev.step(rows) for rows in groups))

    def _listening_with(self, adapters: Adapters) -> Model:
        return self.model.with_adapters(adapters) if adapters else self.model

    def _training_steps(self) -> Iterator[Step]:
        assert self.trainer is not None
        epoch = self.trainer.current_epoch
        random = np.random.default_rng([self.seed, epoch])
        plan, noise = self._plan(random), torch.Generator().manual_seed(int(random.integers(2**63)))
        outer, inner = divmod(epoch, self.recipe.inner_iterations)
        shown = track(plan, f"Training, outer {outer + 1}, inner {inner + 1}")
        # One step ahead, so that the bar ends before Lightning stops asking and the log goes on.
        for (rows, parts), _ in pairwise(chain(shown, plan[:1])):
            step = self.train.step(rows, torch.rand(len(rows), NOISE_WIDTH, generator=noise), parts)
            if self.adaptation:
                recordings = self.train.recordings(rows, self.adaptation, [self.seed, epoch])
                step = step._replace(recordings=recordings)
            yield step

    def _plan(self, random: np.random.Generator) -> list[tuple[Indices, tuple[str, ...]]]:
        """The rows of each step of an epoch, over all processes, and the parts that it updates."""
        present = {each.part for each in self.model.discriminant.trainable()} | {"acoustic"}
        parts = tuple(part for part in self.recipe.step_sizes if part in present)
        passes = [(part,) for part in parts] if self.recipe.alternate else [parts]
        count, size = len(self.train_rows.utterances), self.recipe.batch_size
        return [
            (rows, each) for each in passes for rows in _in_groups(random.permutation(count), size)
        ]


def _in_groups(rows: Indices, size: int) -> list[Indices]:
    """At least one group, even of no rows."""
    return np.split(rows, range(size, len(rows), size))
