"""From a Hydra config to checked, typed values."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from hydra.conf import HydraConf
from hydra.errors import InstantiationException
from hydra.types import RunMode
from hydra.utils import UNSAFE_DISABLE_EXECUTION_CHECKS, instantiate
from omegaconf import DictConfig, OmegaConf
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, ValidationError

from suc_torch.commands.sweep import job_name
from suc_torch.data.converters.agents.agent import Agent
from suc_torch.data.labelled import read_labelled
from suc_torch.data.records import Records
from suc_torch.data.transcribed import read_transcribed
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, first_line
from suc_torch.evaluation.rejection import require_precision
from suc_torch.files import UserPath, expand_home
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer
from suc_torch.model.storage import load
from suc_torch.pipeline.folder import RunFolder

log = logging.getLogger(__name__)

INPUT_KEYS = ("data.train", "data.dev", "data.test", "data.values", "lm.arpa", "lm.text")


class Options(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, protected_namespaces=())


class DataOptions(Options):
    columns: dict[str, str | None]
    limit: PositiveInt | None = None
    synthetic: bool = False

    def read(
        self, paths: Mapping[str, Path | Records | Agent | None], channel: int | None
    ) -> dict[str, list[Utterance]]:
        """The labelled splits among `paths` that are set."""
        given = {split: path for split, path in paths.items() if path}
        splits = read_labelled(given, self.columns, self.limit, channel, partly_labelled=["train"])
        for split, rows in splits.items():
            # A column of recordings under an unknown name would otherwise go unnoticed.
            count = sum(row.source is None for row in rows)
            if count and not isinstance(given[split], Agent):
                message = "%s: %d of %d rows have no audio, emissions or nbest, only their text"
                log.warning(message, given[split], count, len(rows))
        return self._marked(splits)

    def read_lists(self, paths: Mapping[str, Path | None]) -> dict[str, list[Utterance]]:
        """As `read`, for N-best lists with transcripts."""
        given = {split: path for split, path in paths.items() if path}
        return self._marked(read_transcribed(given, self.columns, self.limit))

    def _marked(self, splits: dict[str, list[Utterance]]) -> dict[str, list[Utterance]]:
        if not self.synthetic:
            return splits
        return {name: [replace(row, synthetic=True) for row in splits[name]] for name in splits}


class DeviceOptions(Options):
    device: str | None

    def chosen_device(self) -> torch.device:
        device = self.device or ("cuda" if torch.cuda.is_available() else "cpu")
        try:
            return torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"device={device}: {first_line(error)}") from error


class ModelOptions(DeviceOptions):
    model_dir: UserPath
    target_precision: float | None
    trust_code: bool
    channel: NonNegativeInt | None
    cache_dir: UserPath

    def load_model(self) -> Model | Rescorer:
        model = load(self.model_dir, self.chosen_device(), trust_code=self.trust_code)
        if self.target_precision is not None:
            require_precision(
                self.only_classifier(model, "target_precision"), self.target_precision
            )
        return model

    def only_classifier(self, model: Model | Rescorer, purpose: str) -> Model:
        if isinstance(model, Rescorer):
            raise InputError(f"{self.model_dir} is a rescoring model; {purpose} needs a classifier")
        return model


class _FolderOptions(Options):
    output_dir: UserPath
    overwrite: bool
    resume: bool = False


def run_folder(config: DictConfig, names: Sequence[str], hydra: HydraConf | None) -> RunFolder:
    """`names` are the files that the command writes. `hydra` is None outside the command line."""
    options = parse(_FolderOptions, config)
    path = options.output_dir
    if hydra is not None and hydra.mode == RunMode.MULTIRUN:
        path /= job_name(hydra)
    if (
        options.resume
        and hydra
        and not any(each.startswith("output_dir=") for each in hydra.overrides.task)
    ):
        raise InputError("resume=true needs the output_dir= of the run to resume")
    resolved = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    resolved["output_dir"] = str(path)
    named = (OmegaConf.select(config, key) for key in INPUT_KEYS)
    inputs = [expand_home(str(each)) for each in named if each is not None]
    return RunFolder(path, resolved, names, inputs, options.resume, options.overwrite)


def parse[Settings: BaseModel](kind: type[Settings], config: DictConfig) -> Settings:
    """Check the keys that `kind` has fields for, and build each `_target_` among them.

    That of a sentence feature or a scorer stays a name, which is what the model saves.
    """
    try:
        values = {key: config[key] for key in kind.model_fields if key in config}
        for key, value in values.items():
            if key in ("features", "scorers"):
                values[key] = OmegaConf.to_container(value, resolve=True)
            else:
                values[key] = _built(value)
        return kind(**values)
    except InstantiationException as error:
        cause = error.__cause__
        message = " ".join(_describe(cause)) if isinstance(cause, ValidationError) else str(error)
        raise InputError(" ".join(message.split())) from error
    except ValidationError as error:
        raise InputError(*_describe(error)) from error


def _built(value: Any) -> Any:
    """Hydra would resolve a whole group twice, and so trip on a file's name that holds `${`."""
    if isinstance(value, DictConfig) and "_target_" not in value:
        return {key: _built(each) for key, each in value.items()}
    if not OmegaConf.is_config(value):
        return value
    # Settings come only from whoever runs the command, who may name any class of their own.
    return instantiate(
        value, _convert_="all", _execution_whitelist_=UNSAFE_DISABLE_EXECUTION_CHECKS
    )


def _describe(error: ValidationError) -> list[str]:
    return [
        f"{'.'.join(map(str, fault['loc']))}={fault['input']}: {fault['msg'].lower()}"
        for fault in error.errors()
    ]
