"""A training run, from a checked corpus to a full run folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
from suc_torch.training.baselines import run_baselines
from suc_torch.training.datamodule import NBestDataModule
from suc_torch.training.experts import fit_acoustic_expert, fit_list_expert, list_features
from suc_torch.training.folder import RunFolder
from suc_torch.training.inputs import data_digest, gather_inputs
from suc_torch.training.module import JointTraining
from suc_torch.training.results import Outcome, write_results
from suc_torch.training.selection import DevSelection, calibrate
from suc_torch.training.settings import TrainSettings
from suc_torch.training.start import make_start


def train(corpus: Corpus, settings: TrainSettings, folder: RunFolder) -> dict[str, Any] | None:
    """Returns the contents of `metrics.json`; of several processes, only the first does."""
    pl.seed_everything(settings.seed, verbose=False)
    board = TensorBoardLogger(folder.tensorboard, name="", version="", default_hp_metric=False)
    trainer = _make_trainer(settings.trainer, folder, board)
    device = trainer.strategy.root_device
    digest = data_digest(corpus, settings)
    folder.check_data_unchanged(digest)
    inputs = gather_inputs(corpus, settings, device)
    corpus, start = inputs.corpus, make_start(inputs, settings)
    model, recipe = start.model.to(device), settings.recipe
    if not inputs.sentence_features.names:
        recipe = recipe.model_copy(update={"feature_weights_step": 0.0})
    # The experts end up learning from dev too, so the baselines get the same data.
    learn_from_dev = recipe.experts and not corpus.dev_holds_test
    examples = start.train.joined(start.dev) if learn_from_dev else start.train
    baselines = run_baselines(model, examples, corpus.test)

    checkpoint = folder.checkpoint_to_resume
    if trainer.is_global_zero:
        folder.begin(digest)
    selection = DevSelection(start, corpus)
    if checkpoint is None:
        selection.record(trainer)
    if recipe.step_sizes:
        trainer.callbacks.insert(0, selection)  # type: ignore[attr-defined]
        with _trainer_faults(MisconfigurationException):
            trainer.fit(
                JointTraining(model.discriminant, recipe),
                datamodule=NBestDataModule(start, corpus.train, recipe, settings.seed),
                ckpt_path=checkpoint,
                weights_only=True,
            )
    if not trainer.is_global_zero:
        return None

    model.to(device).discriminant.load_state_dict(selection.best_parameters)
    dev = calibrate(start, corpus.dev)[0]
    if model.list_expert and learn_from_dev:
        features = list_features(examples, model.list_expert.features.sharpness)
        model.list_expert = fit_list_expert(examples, features, len(model.labels))
        model.acoustic_expert = fit_acoustic_expert(
            examples, start.experts.ridge, len(model.labels)
        )
    outcome = Outcome(model, corpus, start.train, dev, baselines, selection)
    return write_results(outcome, settings.target_precision, folder, board)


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
    with _trainer_faults(MisconfigurationException, TypeError, ValueError):
        trainer = pl.Trainer(**{**arguments, **ours})
    if trainer.precision not in ("32-true", "16-mixed", "bf16-mixed"):
        raise InputError("trainer.precision must be 32, 16-mixed or bf16-mixed")
    return trainer


@contextmanager
def _trainer_faults(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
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
