"""Lightning's Trainer, and the processes that it runs on."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.strategies import DDPStrategy, SingleDeviceStrategy
from pytorch_lightning.strategies.launchers import _SubprocessScriptLauncher
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from suc_torch.errors import InputError, first_line
from suc_torch.files import replacing
from suc_torch.training.folder import RunFolder


def make_trainer(
    arguments: Mapping[str, Any], folder: RunFolder, board: TensorBoardLogger
) -> pl.Trainer:
    checkpointing = ModelCheckpoint(
        folder.checkpoint.parent, folder.checkpoint.stem, enable_version_counter=False
    )
    ours: dict[str, Any] = {
        "logger": [board, *_as_list(arguments.get("logger"))],
        "callbacks": _as_list(arguments.get("callbacks"))
        + [checkpointing] * arguments.get("enable_checkpointing", True),
        "plugins": [_AtomicCheckpointIO(), *_as_list(arguments.get("plugins"))],
        "reload_dataloaders_every_n_epochs": 1,
        "use_distributed_sampler": False,
    }
    with trainer_faults(TypeError, ValueError, RuntimeError):
        trainer = pl.Trainer(**{**arguments, **ours})
    if trainer.precision not in ("32-true", "16-mixed", "bf16-mixed"):
        raise InputError("trainer.precision must be 32, 16-mixed or bf16-mixed")
    return trainer


def start_processes(trainer: pl.Trainer) -> None:
    """Lightning would wait until `fit`, but the stages before that are shared out too."""
    strategy = trainer.strategy
    if (started := _processes_started()) not in (1, trainer.world_size):
        raise InputError(
            f"{started} processes are running, but trainer.devices × trainer.num_nodes is "
            f"{trainer.world_size}; set those, or under srun, trainer=slurm"
        )
    if isinstance(strategy, SingleDeviceStrategy):
        return
    launcher = strategy.launcher
    if type(strategy) is not DDPStrategy or not isinstance(launcher, _SubprocessScriptLauncher):
        raise InputError("trainer.strategy must be auto or ddp")
    with trainer_faults(ValueError):
        launcher.launch(strategy.setup_environment, trainer=trainer)
    if not trainer.is_global_zero:
        logging.getLogger("suc_torch").setLevel(logging.ERROR)


def _processes_started() -> int:
    """By torchrun or srun, or by Lightning for an earlier job of a sweep."""
    if "LOCAL_RANK" in os.environ:
        return int(os.environ.get("WORLD_SIZE", 1))
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))


@contextmanager
def trainer_faults(*kinds: type[Exception]) -> Iterator[None]:
    caught: tuple[type[Exception], ...] = (MisconfigurationException, *kinds)
    try:
        yield
    except caught as error:
        raise InputError(f"trainer: {first_line(error)}") from error


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, bool | None):
        return []
    return value if isinstance(value, list) else [value]


class _AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writes to the temporary folder first, and a move from there can be cut."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        with replacing(Path(path)) as scratch:
            torch.save(checkpoint, scratch)
