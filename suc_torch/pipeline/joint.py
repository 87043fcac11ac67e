"""Stage 3. Joint training, with any step sizes that are left open chosen on dev."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pytorch_lightning as pl

from suc_torch.asr.adapters import Adapters
from suc_torch.model.model import Model
from suc_torch.pipeline.start import Start
from suc_torch.training.adaptation import Adaptation
from suc_torch.training.callbacks import DevSelection, Regeneration, TimeEstimate
from suc_torch.training.datamodule import NBestDataModule
from suc_torch.training.module import JointTraining
from suc_torch.training.recipe import Recipe
from suc_torch.training.trainer import fit
from suc_torch.training.watching import Watcher

log = logging.getLogger(__name__)

# The first of each is the paper's, and stays unless another is better.
STEP_SIZES = {"classifier_step": (0.03, 0.1, 0.3, 1.0), "lm_step": (0.001, 0.01, 0.03, 0.1)}


class Trained(NamedTuple):
    """The model of the iteration that dev chose, with its errors and its log-loss there."""

    model: Model
    iterations: list[dict[str, Any]]
    best_iteration: int
    dev_errors: tuple[float, float]


def train_jointly(
    start: Start, recipe: Recipe, seed: int, trainer: pl.Trainer, checkpoint: Path | None = None
) -> Trained:
    model = start.model.with_discriminant(start.model.discriminant.copy())
    device, is_dev = model.discriminant.device, start.held_out.is_dev
    if is_dev.all():  # Without folds, the start has seen the rows that it goes on to train on.
        rows = start.held_out.splits[0].fitted
        train = start.take(rows)
    else:
        rows, train = start.held_out.rows[~is_dev], start.rows(~is_dev)
    adaptation = None
    if recipe.acoustic_step:
        adaptation = Adaptation(model.recogniser.acoustic_model, recipe, seed)
    lms = [start.lms[row] for row in rows]
    data = NBestDataModule(model, train, lms, start.rows(is_dev), recipe, seed, adaptation)
    module = JointTraining(model.discriminant, recipe, len(model.labels), adaptation)
    selection = DevSelection(data)
    if not any(each.part in recipe.step_sizes for each in module.trainable()):
        trainer.fit_loop.max_epochs = 0
    callbacks: list[pl.Callback] = [selection]
    if recipe.lm_step or adaptation:
        callbacks.insert(0, Regeneration(data))
    if adaptation:
        callbacks.append(TimeEstimate(data))
    if trainer.loggers:
        callbacks.append(Watcher(data))
    trainer.callbacks[:0] = callbacks  # type: ignore[attr-defined]
    fit(trainer, module.train(), data, checkpoint)
    model.discriminant.to(device).eval().load_state_dict(selection.best_parameters)
    if selection.best_adapters:
        model = model.with_adapters(Adapters(selection.best_adapters))
    return Trained(model, selection.iterations, selection.best_iteration, selection.best_errors)


def choose_step_sizes(
    start: Start, recipe: Recipe, seed: int, make_trainer: Callable[[], pl.Trainer]
) -> Recipe:
    """Replace each "auto" in turn with the size that does best on dev, in one outer iteration."""
    chosen = {key: sizes[0] for key, sizes in STEP_SIZES.items() if getattr(recipe, key) == "auto"}

    @cache
    def dev_errors(**sizes: float) -> tuple[float, float]:
        trainer = make_trainer()
        trainer.fit_loop.max_epochs = min(recipe.inner_iterations, trainer.max_epochs or 0)
        return train_jointly(start, recipe.model_copy(update=sizes), seed, trainer).dev_errors

    if chosen and recipe.outer_iterations and start.held_out.is_dev.any():
        log.info("Trying step sizes on dev")
        for key in list(chosen):
            candidates = [chosen | {key: size} for size in STEP_SIZES[key]]
            chosen = min(candidates, key=lambda sizes: dev_errors(**sizes))
        log.info("Tuned on dev: %s", ", ".join(f"recipe.{k}={v:g}" for k, v in chosen.items()))
    return recipe.model_copy(update=chosen)
