"""`suc train`."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from pydantic import NonNegativeInt
from rich.console import Console

from suc_torch.commands.options import DataOptions, Options, parse, run_folder
from suc_torch.commands.sweep import Job
from suc_torch.data.converters.agents.agent import Agent
from suc_torch.data.converters.agents.reading import agent_or_path
from suc_torch.data.corpus import Corpus, sample
from suc_torch.data.labels import with_one_spelling
from suc_torch.data.overlap import kept_apart
from suc_torch.data.records import Records
from suc_torch.data.value_lists import merged, read_value_lists
from suc_torch.errors import InputError
from suc_torch.evaluation.summary import result_tables
from suc_torch.files import UserPath
from suc_torch.pipeline import run as pipeline
from suc_torch.pipeline.contents import PROGRESS, TRAINING_RESULTS
from suc_torch.pipeline.folder import RunFolder
from suc_torch.pipeline.given import Given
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


def run(config: DictConfig) -> Job | None:
    folder = run_folder(config, FILES, HydraConfig.get())
    if not (metrics := train_into(folder, config, {})):
        return None
    Console().print(*result_tables(metrics))
    log.info("The model, report.html and the other results are in %s", folder.path)
    figures = {
        f"{split.title()} {heading} %": metrics[split].get(rate)
        for rate, heading in {"cer": "CER", "wer": "WER", "slot_f1": "slot F1"}.items()
        for split in ("dev", "test")
    }
    return Job(folder.path, figures, metrics.get("note"))


def train_into(
    folder: RunFolder, config: DictConfig, in_memory: Mapping[str, Records]
) -> dict[str, Any] | None:
    """`in_memory` has any splits that are given as rows, not as files."""
    _check_keys_of_loss(config.recipe.loss)
    options, settings = parse(_Options, config), parse(TrainSettings, config)
    if options.data.speak is None and (options.data.train or "train" in in_memory):
        speak: bool | None = False
    else:
        speak = options.data.speak
    read_corpus = partial(_read_corpus, options, in_memory, settings)
    return pipeline.run(read_corpus, settings.model_copy(update={"speak": speak}), folder)


def _check_keys_of_loss(loss: DictConfig) -> None:
    """Only of a built-in one."""
    files = (resources.files("suc_torch.configs") / "loss").iterdir()
    losses = {each.name.removesuffix(".yaml"): yaml.safe_load(each.read_text()) for each in files}
    for chosen, own in losses.items():
        for key in sorted(loss.keys() - own.keys()) if own["_target_"] == loss._target_ else ():
            owners = [f"loss={name}" for name in sorted(losses) if key in losses[name]]
            advice = f"choose {' or '.join(owners)}" if owners else "no built-in loss has"
            raise InputError(f"loss={chosen} has no {key!s}; {advice}")


def _read_corpus(
    options: _Options, in_memory: Mapping[str, Records], settings: TrainSettings
) -> Given:
    data = options.data
    paths = {"train": data.train, "dev": data.dev, "test": data.test}
    own_values = read_value_lists(data.values) if data.values else {}
    sources = {
        k: path and agent_or_path(path, settings.language, own_values) for k, path in paths.items()
    }
    agent = sources["train"]
    lists = [own_values, agent.values] if isinstance(agent, Agent) else [own_values]
    splits = data.read({**sources, **in_memory}, options.channel)
    if "train" not in splits:
        named = data.corpus(options.data_root)._asdict()
        splits = {split: sample(rows, data.limit) for split, rows in named.items()} | splits
    train = [row for row in splits["train"] if row.label is not None]
    if unlabelled := [row for row in splits["train"] if row.label is None]:
        message = "%d of %d training rows have no label, and are left out, such as %s"
        log.warning(
            message, len(unlabelled), len(splits["train"]), unlabelled[0].origin or unlabelled[0].id
        )
    corpus = with_one_spelling(Corpus(train, splits.get("dev", []), splits.get("test", [])))
    names = (slot.name for row in corpus.utterances for slot in row.slots or ())
    return Given(kept_apart(corpus, settings.seed), merged(lists, names), unlabelled)
