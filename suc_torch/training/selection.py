"""Evaluation after each iteration, and the choice of the best on dev."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pytorch_lightning as pl
from torch import Tensor

from suc_torch.evaluation.metrics import speech_note
from suc_torch.training.held_out import HeldOutSets
from suc_torch.training.module import JointTraining

log = logging.getLogger(__name__)


class DevSelection(pl.Callback):
    """Keeps the parameters of the iteration with the lowest dev CER.

    Iteration 0 is the untrained start. Of equals, the one whose discriminant has the lowest
    log-loss stays; with no dev set, the last.
    """

    def __init__(self, held_out: HeldOutSets) -> None:
        self.held_out, self.model, self.corpus = held_out, held_out.model, held_out.corpus
        self.iterations: list[dict[str, Any]] = []
        self.best_iteration = 0
        self.best_errors: tuple[float, float] = (np.inf, np.inf)
        self.best_parameters: dict[str, Tensor] = {}

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, JointTraining)
        outer, inner = divmod(trainer.current_epoch, module.recipe.inner_iterations)
        self.record(trainer, outer + 1, inner + 1, module.mean_loss())

    def record(
        self, trainer: pl.Trainer, outer: int = 0, inner: int = 0, loss: float | None = None
    ) -> None:
        evaluation, log_loss = self.held_out.calibrate()
        dev, test = evaluation.scores, self.held_out.test().scores
        number = len(self.iterations)
        row = {"iteration": number, "outer": outer, "inner": inner, "loss": loss}
        self.iterations.append(row | {"dev": dev, "test": test})

        errors = (dev["cer"] or 0.0, log_loss)
        if errors < self.best_errors or not self.corpus.dev:
            parameters = self.model.discriminant.state_dict().items()
            self.best_parameters = {name: value.to("cpu", copy=True) for name, value in parameters}
            self.best_iteration, self.best_errors = number, errors
        self._show(trainer, self.iterations[-1])

    def state_dict(self) -> dict[str, Any]:
        names = ("iterations", "best_iteration", "best_errors", "best_parameters")
        return {name: getattr(self, name) for name in names}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        vars(self).update(state_dict)

    def _show(self, trainer: pl.Trainer, row: Mapping[str, Any]) -> None:
        scalars = {"train/loss": row["loss"]} | {
            f"{split}/{rate}": row[split][rate]
            for split in ("dev", "test")
            for rate in ("cer", "wer", "oracle_wer", "ece")
        }
        known = {name: value for name, value in scalars.items() if value is not None}
        for logger in trainer.loggers:
            logger.log_metrics(known, step=row["iteration"])
        if self.corpus.dev:
            note = "".join(f" ({each})" for each in speech_note(self.corpus.dev).values())
            log.info("Iteration %d: dev CER %.2f%%%s", row["iteration"], row["dev"]["cer"], note)
