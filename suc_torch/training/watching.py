"""Showing the method at work, in TensorBoard."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import TensorBoardLogger
from torch import Tensor

from suc_torch.scorers.language_model import LanguageModelScorer
from suc_torch.training.datamodule import NBestDataModule
from suc_torch.training.losses import MCE
from suc_torch.training.module import JointTraining

NGRAMS_SHOWN = 15
# Gradients are measured at one step in this many.
STEPS_BETWEEN_NORMS = 4
_MARKUP = re.compile(r"[^\w ']|_")


class Watcher(pl.Callback):
    """Each point is an iteration, and 0 is the start."""

    def __init__(self, data: NBestDataModule) -> None:
        self.data = data
        self._norms: dict[str, list[Tensor]] = defaultdict(list)

    def on_train_epoch_start(self, *_: Any) -> None:
        self._norms, self._steps = defaultdict(list), 0

    def on_before_optimizer_step(self, _: pl.Trainer, module: pl.LightningModule, *__: Any) -> None:
        assert isinstance(module, JointTraining)
        if self._steps % STEPS_BETWEEN_NORMS == 0:
            gradients = defaultdict(list)
            for parameter, part, _share in module.trainable():
                if parameter.grad is not None and part in module.updated_parts:
                    gradients[part].append(parameter.grad)
            for part, each in gradients.items():
                self._norms[part].append(torch.nn.utils.get_total_norm(each))
        self._steps += 1

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, JointTraining)
        if not (trainer.is_global_zero and isinstance(trainer.logger, TensorBoardLogger)):
            return
        iteration, writer = (
            0 if trainer.sanity_checking else trainer.current_epoch + 1,
            trainer.logger.experiment,
        )
        lm = module.discriminant.language_model
        change = lm.change()[0]
        scalars = self._weights(module) | {
            "lm/rms_change": change.square().mean().sqrt().item(),
            "lm/max_change": change.abs().max().item(),
        }
        scalars |= {
            f"gradient_norm/{p}": torch.stack(n).mean().item() for p, n in self._norms.items()
        }
        for logger in trainer.loggers:
            logger.log_metrics(scalars, iteration)
        if change.any():
            writer.add_text("lm/moved_ngrams", _table_of_moves(lm), iteration)
        # They were measured before this iteration's pass.
        if isinstance(loss := module.loss, MCE) and len(
            d := loss.scaled_d[loss.scaled_d.isfinite()]
        ):
            writer.add_histogram("mce/d", d / loss.alpha, iteration - 1)
            writer.add_histogram("mce/beta", loss.beta, iteration - 1)

    def _weights(self, module: JointTraining) -> dict[str, float]:
        """Of a scorer's weights, that for the commonest kind of training list."""
        lists, discriminant = self.data.train.lists, module.discriminant
        kind, sound = (
            np.bincount(each, minlength=1).argmax() for each in (lists.kinds, lists.has_sound)
        )
        return {
            f"weights/{name}": values[
                kind if discriminant.by_name[name].ranks_hypotheses else sound
            ]
            for name, values in discriminant.weight_values().items()
        }


def _table_of_moves(lm: LanguageModelScorer) -> str:
    """TensorBoard reads Markdown, in which <s> would be a tag."""
    rows = (
        f"| {_MARKUP.sub(lambda mark: f'&#{ord(mark[0])};', ngram)} | {change:+.3f} |"
        for ngram, change in lm.largest_changes(NGRAMS_SHOWN)
    )
    return "\n".join(["| N-gram | Change in log-probability |", "|---|--:|", *rows])
