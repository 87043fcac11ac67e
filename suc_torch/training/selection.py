"""Evaluation after each iteration, and the choice of the best on dev."""

import logging
from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl
from torch import Tensor

from suc_torch.data.corpus import Corpus
from suc_torch.evaluation.baselines import baselines
from suc_torch.evaluation.metrics import Evaluation, evaluate, speech_note
from suc_torch.model.model import Model
from suc_torch.training.module import JointTraining

log = logging.getLogger(__name__)


class DevSelection(pl.Callback):
    """Keeps the parameters of the iteration with the lowest dev CER; of equals, the earliest.

    Iteration 0 is the untrained start. Dev and test are decoded anew each time, so each row of
    `iterations` is what that iteration's model would score once saved.
    """

    def __init__(self, model: Model, corpus: Corpus) -> None:
        self.model, self.corpus = model, corpus
        self.iterations: list[dict[str, Any]] = []
        self.baselines: dict[str, Any] = {}
        self.best_iteration = 0
        self.best_parameters: dict[str, Tensor] = {}

    def start(self, trainer: pl.Trainer) -> None:
        test = self._record(trainer, outer=0, inner=0, loss=None)
        self.baselines = baselines(self.model, test)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, JointTraining)
        outer, inner = divmod(trainer.current_epoch, module.recipe.inner_iterations)
        self._record(trainer, outer + 1, inner + 1, module.mean_loss())

    def state_dict(self) -> dict[str, Any]:
        names = ("iterations", "baselines", "best_iteration", "best_parameters")
        return {name: getattr(self, name) for name in names}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        vars(self).update(state_dict)

    def _record(
        self, trainer: pl.Trainer, outer: int, inner: int, loss: float | None
    ) -> Evaluation:
        dev, test = (evaluate(self.model, split) for split in (self.corpus.dev, self.corpus.test))
        number, cer = len(self.iterations), dev.scores["cer"]
        row = {"iteration": number, "outer": outer, "inner": inner, "loss": loss}
        self.iterations.append(row | {"dev": dev.scores, "test": test.scores})
        best_cer = self.iterations[self.best_iteration]["dev"]["cer"]
        if number == 0 or (cer is not None and cer < best_cer):
            parameters = self.model.discriminant.state_dict().items()
            self.best_parameters = {name: value.to("cpu", copy=True) for name, value in parameters}
            self.best_iteration = number

        scalars = {"train/loss": loss} | {
            f"{split}/{rate}": self.iterations[-1][split][rate]
            for split in ("dev", "test")
            for rate in ("cer", "wer", "oracle_wer")
        }
        for logger in trainer.loggers:
            logger.log_metrics({k: v for k, v in scalars.items() if v is not None}, step=number)
        if cer is not None and trainer.is_global_zero:
            note = "".join(f" ({each})" for each in speech_note(self.corpus.dev).values())
            log.info("Iteration %d: dev CER %.2f%%%s", number, cer, note)
        return test
