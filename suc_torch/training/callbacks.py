"""The work between epochs: decoding new lists, and choosing the iteration."""

import logging
import math
import time
from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl
from torch import Tensor

from suc_torch.asr.adapters import Adapters
from suc_torch.errors import InputError
from suc_torch.evaluation.metrics import speech_note
from suc_torch.evaluation.word_errors import percent
from suc_torch.training.datamodule import NBestDataModule
from suc_torch.training.module import JointTraining

log = logging.getLogger(__name__)

STEPS_TIMED = 4
# What listening to a recording costs, as a share of training on it.
LISTENING_SHARE = 0.5


class Regeneration(pl.Callback):
    """Decodes the training set anew for each outer iteration, and dev for each validation."""

    def __init__(self, data: NBestDataModule) -> None:
        self.data = data
        # As they were when this outer iteration began, so that a resumed run gets the same lists.
        self.lm_change: Tensor | None = None
        self.adapters = Adapters()
        self._is_decoded = True

    def on_train_epoch_start(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        outer, inner = divmod(trainer.current_epoch, self.data.recipe.inner_iterations)
        if outer > 0 and inner == 0 and self.data.train_rows.can_change:
            self.lm_change = self.data.model.discriminant.language_model.change()
            self.adapters, self._is_decoded = self.data.adapters(), False
        if self.lm_change is not None and not self._is_decoded:
            self.data.decode_train(self.lm_change, self.adapters)
            self._is_decoded = True

    def on_validation_start(self, trainer: pl.Trainer, _: pl.LightningModule) -> None:
        if not trainer.sanity_checking and self.data.dev_rows.can_change:
            self.data.decode_dev(self.data.adapters())

    def state_dict(self) -> dict[str, Any]:
        return {"lm_change": self.lm_change, "adapters": self.adapters.tensors}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.lm_change, self._is_decoded = state_dict["lm_change"], False
        self.adapters = Adapters(state_dict["adapters"])


class TimeEstimate(pl.Callback):
    """Says how long adapting will take, once a few steps have been timed."""

    def __init__(self, data: NBestDataModule) -> None:
        self.data = data
        self.times: list[float] = []

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if len(self.times) > STEPS_TIMED:
            return
        self.times.append(time.perf_counter())
        if len(self.times) > STEPS_TIMED:
            data, epochs = self.data, (trainer.max_epochs or 0) - trainer.current_epoch
            recipe, train_rows = data.recipe, len(data.train_rows.utterances)
            decodings = (epochs - 1) // recipe.inner_iterations
            heard = decodings * train_rows + epochs * len(data.dev_rows.utterances)
            steps = (epochs * train_rows + LISTENING_SHARE * heard) / recipe.batch_size
            minutes = steps * (self.times[-1] - self.times[0]) / STEPS_TIMED / 60
            log.info("Adapting the acoustic model will take about %d min", math.ceil(minutes))


class DevSelection(pl.Callback):
    """Keeps the parameters of the iteration with the fewest errors on dev, of classes or slots.

    Iteration 0 is the start, which Lightning's sanity check measures. Of equals, the one with the
    lowest log-loss stays; with no dev set, the last. Adapters help most with new voices, which
    dev may lack, so with them the last stays that is within a standard error of the fewest.
    """

    def __init__(self, data: NBestDataModule) -> None:
        self.data = data
        self.iterations: list[dict[str, Any]] = []
        self.best_iteration = 0
        self.fewest_errors = math.inf
        self.best_errors: tuple[float, float] = (math.inf, math.inf)
        self.best_parameters: dict[str, Tensor] = {}
        self.best_adapters: dict[str, Tensor] = {}

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, JointTraining)
        data, dev_rows = self.data, len(self.data.dev_rows.utterances)
        class_errors = module.take_sum("dev/errors")
        errors = class_errors + module.take_sum("dev/slot_errors"), module.take_sum("dev/log_loss")
        dev_loss = module.take_sum("dev/loss")
        row: dict[str, Any] = {"iteration": 0, "outer": 0, "inner": 0, "loss": None}
        if not trainer.sanity_checking:
            outer, inner = divmod(trainer.current_epoch, data.recipe.inner_iterations)
            passes = trainer.num_training_batches / math.ceil(
                len(data.lms) / data.recipe.batch_size
            )
            loss = module.take_sum("train/loss") / (passes * len(data.lms))
            if not math.isfinite(loss):
                raise InputError(
                    f"the training loss is {loss}. Try smaller step sizes; a loss of your own "
                    "must allow for D being -inf where a list is padded"
                )
            row = {
                "iteration": trainer.current_epoch + 1,
                "outer": outer + 1,
                "inner": inner + 1,
                "loss": loss,
            }
        row["dev_loss"] = dev_loss / dev_rows if dev_rows else None
        row["dev"] = {
            "cer": percent(class_errors, dev_rows),
            "wer": data.dev_wer,
            "oracle_wer": data.dev_oracle_wer,
        }
        self.iterations.append(row)
        self.fewest_errors = min(self.fewest_errors, errors[0])
        is_as_good = errors[0] <= self.fewest_errors + math.sqrt(self.fewest_errors)
        if errors < self.best_errors or not dev_rows or (data.adaptation and is_as_good):
            parameters = module.discriminant.state_dict().items()
            self.best_parameters = {name: value.to("cpu", copy=True) for name, value in parameters}
            self.best_adapters = {} if trainer.sanity_checking else data.adapters().tensors
            self.best_iteration, self.best_errors = row["iteration"], errors
        if trainer.loggers:
            self._show(trainer, row)

    def state_dict(self) -> dict[str, Any]:
        best = ("best_iteration", "best_errors", "best_parameters", "best_adapters")
        return {name: getattr(self, name) for name in ("iterations", "fewest_errors", *best)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        vars(self).update(state_dict)

    def _show(self, trainer: pl.Trainer, row: Mapping[str, Any]) -> None:
        scalars = {"train/loss": row["loss"], "dev/loss": row["dev_loss"]}
        scalars |= {f"dev/{k}": v for k, v in row["dev"].items()}
        known = {name: value for name, value in scalars.items() if value is not None}
        for logger in trainer.loggers:
            logger.log_metrics(known, step=row["iteration"])
        if dev := self.data.dev_rows.utterances:
            note = "".join(f" ({each})" for each in speech_note(dev).values())
            log.info("Iteration %d: dev CER %.2f%%%s", row["iteration"], row["dev"]["cer"], note)
