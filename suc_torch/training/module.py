"""The LightningModule."""

from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from suc_torch.devices import moved
from suc_torch.model.discriminant import Discriminant
from suc_torch.training.datamodule import NBestDataModule, Step
from suc_torch.training.settings import PARTS, Recipe

WARM_UP = 0.05  # The share of training over which decaying step sizes first rise.


class JointTraining(pl.LightningModule):
    """Applies autograd to the recipe's loss, for the LM and the classifier together."""

    def __init__(self, discriminant: Discriminant, recipe: Recipe, classes: int) -> None:
        super().__init__()
        self.discriminant = discriminant
        self.loss = recipe.loss
        self.recipe, self.classes = recipe, classes
        self._updated_parts: tuple[str, ...] = ()
        self._loss_and_lists = torch.zeros(2)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = []
        for part, size in self.recipe.step_sizes.items():
            if part == "classifier":
                groups += self.discriminant.classifier.parameter_groups(size)
            else:
                groups.append({"params": self._parameters_of(part), "lr": size})
        make = self.recipe.optimizer
        if self.trainer.gradient_clip_val and getattr(make, "keywords", {}).get("fused"):
            make = partial(make, fused=False)  # Lightning cannot clip for it in mixed precision.
        return make([group | {"peak_lr": group["lr"]} for group in groups])

    @torch.no_grad()
    def on_train_epoch_start(self) -> None:
        self._loss_and_lists = torch.zeros(2, device=self.device)
        data: NBestDataModule = self.trainer.datamodule  # type: ignore[attr-defined]
        batches = ((batch.to(self.device), y.to(self.device)) for batch, y in data.own_lists())
        self.loss.prepare(self.classes, ((self.discriminant(batch), y) for batch, y in batches))

    def transfer_batch_to_device(self, step: Step, device: torch.device, _: int) -> Step:
        labels, weights = (moved(each, device) for each in step[1:3])
        return Step(step.batch.to(device), labels, weights, step.parts)

    def on_train_batch_start(self, step: Step, number: int) -> None:
        if self.recipe.decay:
            trainer = self.trainer
            epochs = trainer.current_epoch + (number + 0.5) / trainer.num_training_batches
            done = epochs / max(trainer.max_epochs or 0, trainer.current_epoch + 1)
            for group in trainer.optimizers[0].param_groups:
                group["lr"] = group["peak_lr"] * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))

    def training_step(self, step: Step) -> Tensor:
        self._updated_parts = step.parts
        loss = (step.weights * self.loss(self.discriminant(step.batch), step.labels)).sum()
        self._loss_and_lists[0] += loss.detach()
        self._loss_and_lists[1] += len(step.labels)
        # Step sizes apply to the summed gradient, so Lightning's averaging is undone.
        return loss * self.trainer.world_size * self.trainer.accumulate_grad_batches

    def backward(self, loss: Tensor, *_: Any, **__: Any) -> None:
        # DDP waits for the gradient of every parameter, updated or not.
        needed = self._parameters_of(*self._updated_parts) if self.trainer.world_size == 1 else None
        loss.backward(inputs=needed)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for parameter in self._parameters_of(*set(PARTS).difference(self._updated_parts)):
            parameter.grad = None

    def on_train_batch_end(self, *_: Any) -> None:
        self.discriminant.lm.clamp_()

    def mean_loss(self) -> float:
        """Per list, over this epoch and all devices."""
        total = self.trainer.strategy.reduce(self._loss_and_lists.clone(), reduce_op="sum")
        return float(total[0] / total[1])

    def _parameters_of(self, *parts: str) -> list[torch.nn.Parameter]:
        named = (pair for pair in self.discriminant.named_parameters() if pair[1].requires_grad)
        return [parameter for name, parameter in named if name.partition(".")[0] in parts]
