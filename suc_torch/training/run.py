"""A training run, from a checked corpus to a full run folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from suc_torch.data.corpus import Corpus
from suc_torch.errors import InputError, first_line
from suc_torch.files import replacing
from suc_torch.training.datamodule import NBestDataModule
from suc_torch.training.folder import RunFolder
from suc_torch.training.module import JointTraining
from suc_torch.training.results import write_results
from suc_torch.training.selection import DevSelection
from suc_torch.training.settings import TrainSettings
from suc_torch.training.start import prepare


def train(corpus: Corpus, settings: TrainSettings, folder: RunFolder) -> dict[str, Any] | None:
    """Returns the contents of `metrics.json`; of several processes, only the first does."""
    pl.seed_everything(settings.seed, verbose=False)
    board = TensorBoardLogger(folder.tensorboard, name="", version="", default_hp_metric=False)
    trainer = _make_trainer(settings.trainer, folder, board)
    device = trainer.strategy.root_device
    corpus, model = prepare(corpus, settings, device)

    checkpoint = folder.checkpoint_to_resume
    if trainer.is_global_zero:
        folder.begin()
    selection = DevSelection(model, corpus)
    if checkpoint is None:
        selection.start(trainer)
    if settings.recipe.step_sizes:
        trainer.callbacks.insert(0, selection)  # type: ignore[attr-defined]
        trainer.fit(
            JointTraining(model.discriminant, settings.recipe),
            datamodule=NBestDataModule(model, corpus, settings.recipe, settings.seed),
            ckpt_path=checkpoint,
            weights_only=True,
        )
    if not trainer.is_global_zero:
        return None
    model.to(device).discriminant.load_state_dict(selection.best_parameters)
    return write_results(model, corpus, selection, folder, board)


def _make_trainer(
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
    try:
        return pl.Trainer(**{**arguments, **ours})
    except (TypeError, ValueError, MisconfigurationException) as error:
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
