"""`suc train`."""

import logging
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from hydra.utils import get_method
from omegaconf import DictConfig, OmegaConf
from rich.console import Console

from suc_torch.commands.options import DataOptions, Options, parse
from suc_torch.data.corpus import Corpus, sample, split_off_dev
from suc_torch.errors import InputError, first_line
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
    corpus: str
    speak: bool | None


class _Options(Options):
    output_dir: UserPath
    resume: bool
    overwrite: bool
    data_root: UserPath
    data: _Data


def run(config: DictConfig) -> None:
    if HydraConfig.get().mode == RunMode.MULTIRUN:
        config.output_dir = HydraConfig.get().runtime.output_dir
    options = parse(_Options, config)
    speak = options.data.train is None if options.data.speak is None else options.data.speak
    settings = parse(TrainSettings, config, speak=speak)
    resolved = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    folder = RunFolder(options.output_dir, resolved, options.resume, options.overwrite)

    if metrics := train(_read_corpus(options, settings.seed), settings, folder):
        Console().print(*result_tables(metrics))
        log.info("The model is in %s", folder.model)


def _read_corpus(options: _Options, seed: int) -> Corpus:
    data = options.data
    splits = data.read({"train": data.train, "dev": data.dev, "test": data.test})
    if data.train is None:
        try:
            load_corpus = get_method(data.corpus)
        except (ImportError, ValueError) as error:
            raise InputError(f"data.corpus={data.corpus}: {first_line(error)}") from error
        named = load_corpus(options.data_root)._asdict()
        splits = {split: sample(rows, data.limit) for split, rows in named.items()} | splits
    if "dev" not in splits:
        splits["train"], splits["dev"] = split_off_dev(splits["train"], seed)
        log.info("Holding out %d training rows as the dev set", len(splits["dev"]))
    return Corpus(splits["train"], splits["dev"], splits.get("test", []))
