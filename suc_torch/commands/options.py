"""From a Hydra config to checked, typed values."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, ValidationError

from suc_torch.data.labelled import read_labelled
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, first_line
from suc_torch.evaluation.rejection import require_precision
from suc_torch.files import UserPath
from suc_torch.model.model import Model
from suc_torch.model.storage import load

log = logging.getLogger(__name__)

Settings = TypeVar("Settings", bound=BaseModel)


class Options(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, protected_namespaces=())


class DataOptions(Options):
    columns: dict[str, str | None]
    limit: PositiveInt | None = None
    synthetic: bool = False

    def read(
        self, paths: Mapping[str, Path | None], channel: int | None
    ) -> dict[str, list[Utterance]]:
        """The labelled splits among `paths` that are set."""
        given = {split: path for split, path in paths.items() if path}
        splits = read_labelled(given, self.columns, self.limit, channel)
        for split, rows in splits.items():
            # A column of recordings under an unknown name would otherwise go unnoticed.
            if count := sum(row.source is None for row in rows):
                message = "%s: %d of %d rows have no audio, emissions or nbest, only their text"
                log.warning(message, given[split], count, len(rows))
            if self.synthetic:
                splits[split] = [replace(row, synthetic=True) for row in rows]
        return splits


class ModelOptions(Options):
    model_dir: UserPath
    device: str | None
    target_precision: float | None
    channel: NonNegativeInt | None
    cache_dir: UserPath

    def load_model(self) -> Model:
        device = self.device or ("cuda" if torch.cuda.is_available() else "cpu")
        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"device={device}: {first_line(error)}") from error
        model = load(self.model_dir, device)
        if self.target_precision is not None:
            require_precision(model, self.target_precision)
        return model


def parse(kind: type[Settings], config: DictConfig) -> Settings:
    """Build each `_target_`, and check the keys that `kind` has fields for."""
    try:
        values = instantiate(config, _convert_="all")
        return kind(**{key: values[key] for key in kind.model_fields if key in values})
    except InstantiationException as error:
        cause = error.__cause__
        message = _describe(cause) if isinstance(cause, ValidationError) else str(error)
        raise InputError(" ".join(message.split())) from error
    except ValidationError as error:
        raise InputError(_describe(error)) from error


def _describe(error: ValidationError) -> str:
    return "\n".join(
        f"{'.'.join(map(str, fault['loc']))}={fault['input']}: {fault['msg'].lower()}"
        for fault in error.errors()
    )
