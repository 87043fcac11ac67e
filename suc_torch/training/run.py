"""A training run, from its corpus to a full run folder."""

from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl

from suc_torch.data.corpus import Corpus
from suc_torch.errors import InputError
from suc_torch.sharing import gathered, on_first
from suc_torch.training.baselines import run_baselines
from suc_torch.training.datamodule import NBestDataModule
from suc_torch.training.diagnosis import suspect_labels
from suc_torch.training.experts import fit_acoustic_expert, fit_list_expert, list_features
from suc_torch.training.folder import RunFolder
from suc_torch.training.held_out import HeldOutSets
from suc_torch.training.inputs import data_digest, gather_inputs
from suc_torch.training.module import JointTraining
from suc_torch.training.processes import start_processes
from suc_torch.training.results import Outcome, write_results
from suc_torch.training.selection import DevSelection
from suc_torch.training.settings import TrainSettings
from suc_torch.training.start import make_start
from suc_torch.training.trainer import fit, make_board, make_trainer

# A smaller dev set adds too little to be worth fitting the experts again.
MIN_DEV_SHARE = 0.025


def train(
    read_corpus: Callable[[], Corpus], settings: TrainSettings, folder: RunFolder
) -> dict[str, Any] | None:
    """Returns the contents of `metrics.json`; of several processes, only the first does."""
    pl.seed_everything(settings.seed, verbose=False)
    board = make_board(folder)
    trainer = make_trainer(settings.trainer, folder, board)
    start_processes(trainer)
    with folder.claimed():
        if settings.target_precision is None:
            folder.config["target_precision"] = folder.resumed_config.get("target_precision")
        outcome = _train(read_corpus(), settings, folder, trainer)
        if not trainer.is_global_zero:
            return None
        return write_results(outcome, folder.config["target_precision"], folder, board)


def _train(
    corpus: Corpus, settings: TrainSettings, folder: RunFolder, trainer: pl.Trainer
) -> Outcome:
    device = trainer.strategy.root_device
    digest, checkpoint = data_digest(corpus, settings), folder.checkpoint_to_resume
    if len(set(gathered((digest, checkpoint is None)))) > 1:
        raise InputError("every node must see the same data, and to resume, the same output_dir")
    folder.check_data_unchanged(digest)

    inputs = gather_inputs(corpus, settings, device)
    corpus, start = inputs.corpus, make_start(inputs, settings)
    model, recipe = start.model.to(device), settings.recipe
    if not inputs.sentence_features.names:
        recipe = recipe.model_copy(update={"feature_weights_step": 0.0})
    held_out = HeldOutSets(start, corpus)
    # The experts end up learning from dev too, so the baselines get the same data.
    learn_from_dev = recipe.experts and len(corpus.dev) >= MIN_DEV_SHARE * len(corpus.train)
    examples = start.train.joined(start.dev) if learn_from_dev else start.train
    baselines = run_baselines(model, examples, corpus.test, held_out.recognised("test"))

    on_first(lambda: folder.begin(digest))
    selection = DevSelection(held_out)
    if checkpoint is None:
        selection.record(trainer)
    if recipe.step_sizes:
        trainer.callbacks.insert(0, selection)  # type: ignore[attr-defined]
        module = JointTraining(model.discriminant, recipe, len(model.labels))
        fit(
            trainer, module, NBestDataModule(start, corpus.train, recipe, settings.seed), checkpoint
        )

    model.to(device).discriminant.load_state_dict(selection.best_parameters)
    dev = held_out.calibrate()[0]
    if model.list_expert and learn_from_dev:
        features = list_features(examples, model.list_expert.features.sharpness)
        model.list_expert = fit_list_expert(examples, features, len(model.labels))
        model.acoustic_expert = fit_acoustic_expert(
            examples, start.experts.ridge, len(model.labels)
        )
    suspects = suspect_labels(corpus.train, start.train, model.labels)
    return Outcome(model, corpus, dev, held_out.test(), baselines, selection, suspects)
