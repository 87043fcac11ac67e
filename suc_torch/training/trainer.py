"""Lightning's Trainer."""

import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from suc_torch.errors import InputError, first_line
from suc_torch.files import buffering
from suc_torch.training.processes import slurm_environment


class Board(TensorBoardLogger):
    """Writes only events, named with `suffix` so that they can be told from another program's."""

    def __init__(self, folder: Path, suffix: str) -> None:
        super().__init__(folder, "", "", default_hp_metric=False, filename_suffix=suffix)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        try:
            super().log_metrics(metrics, step)
        except ValueError as error:  # Lightning blames the value for a full disk.
            raise error.__cause__ or error from None

    def save(self) -> None:
        """Lightning's would write an empty hparams.yaml."""


def make_trainer(arguments: Mapping[str, Any], checkpoint: Path, board: Board | None) -> pl.Trainer:
    """Without a `board` it is for a trial, and neither logs nor saves."""
    ours: dict[str, Any] = {
        "plugins": [
            _AtomicCheckpointIO(),
            *_as_list(slurm_environment()),
            *_as_list(arguments.get("plugins")),
        ],
        "use_distributed_sampler": False,
        # The start, and then every epoch, is measured on the whole of dev.
        "num_sanity_val_steps": -1,
        "check_val_every_n_epoch": 1,
        "val_check_interval": 1.0,
        "limit_val_batches": 1.0,
    }
    if board is None:
        ours |= {"logger": False, "callbacks": [], "enable_checkpointing": False}
    else:
        saving = ModelCheckpoint(
            checkpoint.parent,
            checkpoint.stem,
            enable_version_counter=False,
            save_on_train_epoch_end=True,
        )
        ours["logger"] = [board, *_as_list(arguments.get("logger"))]
        ours["callbacks"] = _as_list(arguments.get("callbacks")) + [saving] * arguments.get(
            "enable_checkpointing", True
        )
    # Under SLURM, Lightning resumes from any hpc_ckpt in this folder, by default the working one.
    defaults = {"default_root_dir": checkpoint.parent}
    if arguments.get("accelerator", "auto") == "auto":  # Lightning's choice includes Apple's MPS.
        ours["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    with _trainer_faults(TypeError, ValueError, RuntimeError):
        trainer = pl.Trainer(**{**defaults, **arguments, **ours})
    if trainer.precision not in ("32-true", "16-mixed", "bf16-mixed"):
        raise InputError("trainer.precision must be 32, 16-mixed or bf16-mixed")
    return trainer


def fit(
    trainer: pl.Trainer,
    module: pl.LightningModule,
    data: pl.LightningDataModule,
    checkpoint: Path | None,
) -> None:
    if checkpoint:  # It holds the start's figures.
        trainer.num_sanity_val_steps = 0
    # After SIGTERM Lightning would exit with status 0, and a scheduler take the run for done.
    with _trainer_faults(), suppress(SIGTERMException):
        trainer.fit(module, datamodule=data, ckpt_path=checkpoint, weights_only=True)
        if not trainer.received_sigterm:
            return
    raise SystemExit(128 + signal.SIGTERM)


@contextmanager
def _trainer_faults(*kinds: type[Exception]) -> Iterator[None]:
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
        with buffering(Path(path)) as content:
            torch.save(checkpoint, content)
