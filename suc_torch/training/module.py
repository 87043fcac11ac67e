"""The LightningModule."""

from collections import defaultdict
from copy import deepcopy
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from suc_torch.devices import moved
from suc_torch.model.decision import class_scores
from suc_torch.model.discriminant import Discriminant
from suc_torch.scorers.examples import UNSEEN
from suc_torch.scorers.fitting import rise_and_fall
from suc_torch.scorers.scorer import Trainable
from suc_torch.training.adaptation import Adaptation
from suc_torch.training.datamodule import NBestDataModule, Step
from suc_torch.training.losses import Loss
from suc_torch.training.recipe import Recipe


class JointTraining(pl.LightningModule):
    """Minimises the recipe's loss over D's weights, the LM, the classifiers and any adapters."""

    def __init__(
        self,
        discriminant: Discriminant,
        recipe: Recipe,
        classes: int,
        adaptation: Adaptation | None = None,
    ) -> None:
        super().__init__()
        self.adaptation = adaptation
        self.discriminant, self.loss = discriminant, deepcopy(recipe.loss)
        self.recipe, self.classes = recipe, classes
        self.updated_parts: tuple[str, ...] = ()
        self._sums: dict[str, Tensor] = {}

    def training_step(self, step: Step) -> Tensor:
        if self.adaptation:
            loss = self._adapted_loss(step, self.adaptation)
        else:
            loss = (step.weights * self.loss(self._discriminants(step), step.labels)).sum()
        self._add("train/loss", loss)
        # Step sizes apply to the summed gradient, so Lightning's averaging is undone.
        return loss * self.trainer.world_size * self.trainer.accumulate_grad_batches

    def validation_step(self, step: Step) -> None:
        rule, discriminants = self.recipe.decision_rule, self.discriminant(step.batch)
        is_wrong = class_scores(discriminants, rule).argmax(dim=1) != step.labels
        self._add("dev/errors", is_wrong.sum())

        labels, is_seen = step.labels.clamp(min=0), step.labels != UNSEEN
        discriminants = self.discriminant.with_slot_errors(discriminants, step.batch, labels)
        scores = class_scores(discriminants, rule).float()
        self._add("dev/slot_errors", (~is_wrong & (scores.argmax(dim=1) != labels)).sum())
        log_losses = torch.nn.functional.cross_entropy(scores, labels, reduction="none")
        self._add("dev/log_loss", (log_losses * is_seen).sum())
        self._add("dev/loss", (self.loss(discriminants, labels) * is_seen).sum())

    def take_sum(self, name: str) -> float:
        """Over all processes, since it was last taken."""
        own = self._sums.pop(name, torch.zeros((), device=self.device))
        return float(self.trainer.strategy.reduce(own, reduce_op="sum"))

    def configure_optimizers(self) -> Any:
        sizes, by_step = self.recipe.step_sizes, defaultdict(list)
        for parameter, part, share in self.trainable():
            if part in sizes:
                by_step[share * sizes[part]].append(parameter)
        if not by_step:
            return None
        make = self.recipe.optimizer
        if self.trainer.gradient_clip_val and getattr(make, "keywords", {}).get("fused"):
            make = partial(make, fused=False)  # Lightning cannot clip for it in mixed precision.
        optimizer = make([{"params": each, "lr": size} for size, each in by_step.items()])
        if not self.recipe.decay:
            return optimizer
        share_of_peak = partial(rise_and_fall, steps=int(self.trainer.estimated_stepping_batches))
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: share_of_peak(step))
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]

    def trainable(self) -> list[Trainable]:
        own = (Trainable(each) for each in self.loss.parameters() if each.requires_grad)
        adapters = self.adaptation.adapters if self.adaptation else ()
        return [
            *self.discriminant.trainable(),
            *own,
            *(Trainable(each, "acoustic") for each in adapters),
        ]

    @torch.no_grad()
    def on_train_epoch_start(self) -> None:
        if isinstance(self.loss, Loss):
            data: NBestDataModule = self.trainer.datamodule  # type: ignore[attr-defined]
            groups = data.train.lists.groups_of_like_size()
            steps = (
                self.transfer_batch_to_device(data.train.own_step(g), self.device, 0)
                for g in groups
            )
            batches = ((self._discriminants(step), step.labels) for step in steps)
            self.loss.prepare(self.classes, batches)

    def transfer_batch_to_device(self, step: Step, device: torch.device, _: int) -> Step:
        labels, weights = moved(step.labels, device), moved(step.weights, device)
        return step._replace(batch=step.batch.to(device), labels=labels, weights=weights)

    def on_train_batch_start(self, step: Step, _: int) -> None:
        self.updated_parts = step.parts

    def backward(self, loss: Tensor, *_: Any, **__: Any) -> None:
        needed = [each.parameter for each in self.trainable() if each.part in self.updated_parts]
        # DDP waits for the gradient of every parameter, updated or not.
        loss.backward(inputs=needed if self.trainer.world_size == 1 else None)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for each in self.trainable():
            if each.part not in self.updated_parts:
                each.parameter.grad = None

    def on_train_batch_end(self, *_: Any) -> None:
        self.discriminant.language_model.lm.clamp_()

    def _discriminants(self, step: Step) -> Tensor:
        discriminants = self.discriminant(step.batch)
        return self.discriminant.with_slot_errors(discriminants, step.batch, step.labels)

    def _adapted_loss(self, step: Step, adaptation: Adaptation) -> Tensor:
        discriminants, ctc = adaptation(self.discriminant, step.batch, step.labels, step.recordings)
        discriminants = self.discriminant.with_slot_errors(discriminants, step.batch, step.labels)
        losses = self.loss(discriminants, step.labels) + self.recipe.ctc_weight * ctc
        # DDP waits for every gradient, even from a process that has no recording in this step.
        nothing = 0 * torch.stack([each.sum() for each in adaptation.adapters]).sum()
        return (step.weights * losses).sum() + nothing

    def _add(self, name: str, value: Tensor) -> None:
        self._sums[name] = self._sums.get(name, 0) + value.detach().float()
