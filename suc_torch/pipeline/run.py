"""A training run, from its corpus to a full run folder."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pytorch_lightning as pl

from suc_torch.errors import InputError
from suc_torch.pipeline.calibrate import calibrate
from suc_torch.pipeline.checks import suggest_stronger_model
from suc_torch.pipeline.contents import EVENTS_SUFFIX
from suc_torch.pipeline.folder import RunFolder
from suc_torch.pipeline.given import Given
from suc_torch.pipeline.joint import choose_step_sizes, train_jointly
from suc_torch.pipeline.labelling import worth_labelling
from suc_torch.pipeline.outcome import judge
from suc_torch.pipeline.prepare import data_digest, prepare
from suc_torch.pipeline.results import write_results
from suc_torch.pipeline.settings import TrainSettings
from suc_torch.pipeline.slot_stages import with_slots, with_slots_of_dev
from suc_torch.pipeline.start import make_start
from suc_torch.sharing import gathered, on_first
from suc_torch.training.processes import start_processes
from suc_torch.training.trainer import Board, make_trainer


def run(
    read_corpus: Callable[[], Given], settings: TrainSettings, folder: RunFolder
) -> dict[str, Any] | None:
    """Returns the contents of `metrics.json`; of several processes, only the first does."""
    seed, board = settings.seed, Board(folder.tensorboard, EVENTS_SUFFIX)
    pl.seed_everything(seed, verbose=False)
    trainer_for = partial(make_trainer, settings.trainer, folder.checkpoint)
    start_processes(trainer := trainer_for(board))
    device = trainer.strategy.root_device
    with folder.claimed():
        given = read_corpus()
        digest = _checked(data_digest(given, settings), folder)
        given = given.with_surplus_set_aside(seed)

        inputs = prepare(given, settings, device)
        start = with_slots(make_start(inputs, settings, device), seed)
        on_first(lambda: folder.begin(digest))
        recipe = choose_step_sizes(start, settings.recipe, seed, lambda: trainer_for(None))
        trained = train_jointly(start, recipe, seed, trainer, folder.checkpoint_to_resume)
        model, dev = calibrate(trained.model, start)
        model = with_slots_of_dev(model, start, seed)
        suggest_stronger_model(inputs.acoustic_model, inputs.corpus.dev, dev.wer)
        outcome = judge(model, dev, inputs.corpus, start, trained, recipe)
        to_label = worth_labelling(model, given.unlabelled, settings.cache_dir)
        return write_results(outcome, to_label, folder, board) if trainer.is_global_zero else None


def _checked(digest: str, folder: RunFolder) -> str:
    if len(set(gathered((digest, folder.checkpoint_to_resume is None)))) > 1:
        raise InputError("every node must see the same data, and to resume, the same output_dir")
    folder.check_data_unchanged(digest)
    return digest
