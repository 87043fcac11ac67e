"""Timing a pass of joint training."""

import time
from collections.abc import Sequence
from typing import Any, ClassVar

import pytorch_lightning as pl
import torch

import suc_torch


class Stopwatch(pl.Callback):
    """Keeps the time of the last pass, without its validation."""

    seconds: ClassVar[float] = 0.0

    def on_train_epoch_start(self, *_: Any) -> None:
        self.start = time.perf_counter()

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, *_: Any) -> None:
        if trainer.is_last_batch and module.device.type == "cuda":
            torch.cuda.synchronize()
        Stopwatch.seconds = time.perf_counter() - self.start


def pass_seconds(rows: Sequence[dict[str, Any]], options: Sequence[str], passes: int = 1) -> float:
    """Of the last of some passes over all the rows."""
    schedule = ["recipe.folds=1", "recipe.outer_iterations=1", f"recipe.inner_iterations={passes}"]
    stopwatch = f"+trainer.callbacks={{_target_:{__name__}.Stopwatch}}"
    dev = [{"text": "a typed request", "label": rows[0]["label"]}]
    suc_torch.train(rows, dev=dev, overrides=[*options, *schedule, stopwatch])
    return Stopwatch.seconds
