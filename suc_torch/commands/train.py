"""`suc train`."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from pydantic import NonNegativeInt
from rich.console import Console

from suc_torch.commands.options import DataOptions, Options, parse, run_folder
from suc_torch.data.converters.agents.agent import Agent
from suc_torch.data.converters.agents.reading import agent_or_path
from suc_torch.data.corpus import Corpus, sample
from suc_torch.data.labels import with_one_spelling
from suc_torch.data.overlap import kept_apart
from suc_torch.data.records import Records
from suc_torch.data.value_lists import ValueLists, merged, read_value_lists
from suc_torch.evaluation.summary import result_tables
from suc_torch.files import UserPath
from suc_torch.pipeline import run as pipeline
from suc_torch.pipeline.contents import PROGRESS, TRAINING_RESULTS
from suc_torch.pipeline.folder import RunFolder
from suc_torch.pipeline.settings import TrainSettings

log = logging.getLogger(__name__)

FILES = (*TRAINING_RESULTS, *PROGRESS)


class _Data(DataOptions):
    train: UserPath | None
    dev: UserPath | None
    test: UserPath | None
    values: UserPath | None
    corpus: Callable[[Path], Corpus]
    speak: bool | None


class _Options(Options):
    data_root: UserPath
    channel: NonNegativeInt | None
    data: _Data


def run(config: DictConfig) -> None:
    folder = run_folder(config, FILES, HydraConfig.get())
    if metrics := train_into(folder, config, {}):
        Console().print(*result_tables(metrics))
        log.info("The model, report.html and the other results are in %s", folder.path)


def train_into(
    folder: RunFolder, config: DictConfig, in_memory: Mapping[str, Records]
) -> dict[str, Any] | None:
    """`in_memory` has any splits that are given as rows, not as files."""
    options, settings = parse(_Options, config), parse(TrainSettings, config)
    if options.data.speak is None and (options.data.train or "train" in in_memory):
        speak: bool | None = False
    else:
        speak = options.data.speak
    read_corpus = partial(_read_corpus, options, in_memory, settings)
    return pipeline.run(read_corpus, settings.model_copy(update={"speak": speak}), folder)


def _read_corpus(
    options: _Options, in_memory: Mapping[str, Records], settings: TrainSettings
) -> tuple[Corpus, ValueLists]:
    data = options.data
    paths = {"train": data.train, "dev": data.dev, "test": data.test}
    sources = {
        name: path and agent_or_path(path, settings.language) for name, path in paths.items()
    }
    lists = [read_value_lists(data.values)] if data.values else []
    if isinstance(agent := sources["train"], Agent):
        lists.append(agent.values)
    splits = data.read({**sources, **in_memory}, options.channel)
    if "train" not in splits:
        named = data.corpus(options.data_root)._asdict()
        splits = {split: sample(rows, data.limit) for split, rows in named.items()} | splits
    given = Corpus(splits["train"], splits.get("dev", []), splits.get("test", []))
    return kept_apart(with_one_spelling(given), settings.seed), merged(lists)
