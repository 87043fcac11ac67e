"""`suc train`."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from omegaconf import DictConfig
from pydantic import NonNegativeInt
from rich.console import Console

from suc_torch.commands.options import DataOptions, Options, parse, run_folder
from suc_torch.data.corpus import Corpus, sample
from suc_torch.data.labels import with_one_spelling
from suc_torch.data.overlap import kept_apart
from suc_torch.evaluation.tables import result_tables
from suc_torch.files import UserPath
from suc_torch.training.contents import PROGRESS, TRAINING_RESULTS
from suc_torch.training.run import train
from suc_torch.training.settings import TrainSettings

log = logging.getLogger(__name__)


class _Data(DataOptions):
    train: UserPath | None
    dev: UserPath | None
    test: UserPath | None
    corpus: Callable[[Path], Corpus]
    speak: bool | None


class _Options(Options):
    data_root: UserPath
    channel: NonNegativeInt | None
    data: _Data


def run(config: DictConfig) -> None:
    folder = run_folder(config, (*TRAINING_RESULTS, *PROGRESS))
    options, settings = parse(_Options, config), parse(TrainSettings, config)
    data = options.data
    speak = False if data.speak is None and data.train else data.speak
    read_corpus = partial(_read_corpus, options, settings.seed)
    if metrics := train(read_corpus, settings.model_copy(update={"speak": speak}), folder):
        Console().print(*result_tables(metrics))
        log.info("The model, report.html and the other results are in %s", folder.path)


def _read_corpus(options: _Options, seed: int) -> Corpus:
    data = options.data
    splits = data.read({"train": data.train, "dev": data.dev, "test": data.test}, options.channel)
    if data.train is None:
        named = data.corpus(options.data_root)._asdict()
        splits = {split: sample(rows, data.limit) for split, rows in named.items()} | splits
    given = Corpus(splits["train"], splits.get("dev", []), splits.get("test", []))
    return kept_apart(with_one_spelling(given), seed)
