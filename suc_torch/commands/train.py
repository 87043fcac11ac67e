"""`suc train`."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from pydantic import NonNegativeInt
from rich.console import Console

from suc_torch.commands.options import DataOptions, Options, parse
from suc_torch.data.corpus import Corpus, sample, split_off_dev
from suc_torch.errors import InputError
from suc_torch.evaluation.tables import result_tables
from suc_torch.files import UserPath
from suc_torch.training.folder import RunFolder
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
    output_dir: UserPath
    resume: bool
    overwrite: bool
    data_root: UserPath
    channel: NonNegativeInt | None
    data: _Data


def run(config: DictConfig) -> None:
    if HydraConfig.get().mode == RunMode.MULTIRUN:
        config.output_dir = HydraConfig.get().runtime.output_dir
    options = parse(_Options, config)
    if options.resume and not any(
        each.startswith("output_dir=") for each in HydraConfig.get().overrides.task
    ):
        raise InputError("resume=true needs the output_dir= of the run to resume")
    settings = parse(TrainSettings, config)
    resolved = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    folder = RunFolder(options.output_dir, resolved, options.resume, options.overwrite)

    corpus, speak = _read_corpus(options, settings.seed), options.data.speak
    if speak is None:
        speak = options.data.train is None and all(row.source is None for row in corpus.train)
    if metrics := train(corpus, settings.model_copy(update={"speak": speak}), folder):
        Console().print(*result_tables(metrics))
        log.info("The model, report.html and the other results are in %s", folder.path)


def _read_corpus(options: _Options, seed: int) -> Corpus:
    data = options.data
    splits = data.read({"train": data.train, "dev": data.dev, "test": data.test}, options.channel)
    if data.train is None:
        named = data.corpus(options.data_root)._asdict()
        splits = {split: sample(rows, data.limit) for split, rows in named.items()} | splits
    if "dev" not in splits:
        splits["train"], splits["dev"] = split_off_dev(splits["train"], seed)
        log.info("Holding out %d training rows as the dev set", len(splits["dev"]))
    return Corpus(splits["train"], splits["dev"], splits.get("test", []))
