"""A run's folder, and the rules that keep an earlier run in it safe."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from suc_torch.errors import InputError
from suc_torch.files import read_text, write_text
from suc_torch.model.storage import DESCRIPTION

# Settings that may differ when a run is resumed.
FREE_SETTINGS = (
    "cache_dir",
    "data_root",
    "output_dir",
    "overwrite",
    "recipe.outer_iterations",
    "resume",
    "target_precision",
    "trainer.",
)


@dataclass(frozen=True)
class RunFolder:
    """Making one checks that the run may go there; nothing is written until `begin`.

    Attributes:
        config: The run's resolved settings, as plain values.
    """

    path: Path
    config: Mapping[str, Any]
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.resume and self.overwrite:
            raise InputError("choose one of resume=true and overwrite=true")
        nearest = next(each for each in (self.path, *self.path.absolute().parents) if each.exists())
        if not nearest.is_dir():
            raise InputError(f"output_dir={self.path}: {nearest} is a file, not a folder")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"output_dir={self.path}: {nearest} cannot be written to")
        if self.model.exists() and not (self.model / DESCRIPTION).exists():
            raise InputError(f"{self.model} is in the way, and is no suc-torch model; move it")
        if self._is_resuming:
            self._check_settings_unchanged()
        elif not self.overwrite:
            self._check_nothing_is_in_the_way()

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.json"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def checkpoint_to_resume(self) -> Path | None:
        return self.checkpoint if self._is_resuming and self.checkpoint.exists() else None

    @property
    def flat_config(self) -> dict[str, Any]:
        return _flatten(self.config)

    def check_data_unchanged(self, digest: str) -> None:
        if self._is_resuming and read_text(self._data_digest) != digest:
            raise InputError(f"cannot resume {self.path}: the data has changed since it began")

    def begin(self, data_digest: str) -> None:
        """An earlier model and its results stay until the new ones replace them."""
        if not self.checkpoint_to_resume:
            self._data_digest.unlink(missing_ok=True)
            self.checkpoint.unlink(missing_ok=True)
            for events in self.tensorboard.glob("events.out.tfevents.*"):
                events.unlink()
        self.write_config(self.checkpoint.parent)
        write_text(self._data_digest, data_digest)  # Last: it marks the run as begun.

    def write_config(self, folder: Path) -> None:
        text = yaml.safe_dump(dict(self.config), sort_keys=False, allow_unicode=True)
        write_text(folder / "config.yaml", text)

    @property
    def _data_digest(self) -> Path:
        return self.checkpoint.with_name("data.sha256")

    @property
    def _is_resuming(self) -> bool:
        return self.resume and self._data_digest.exists()

    def _check_nothing_is_in_the_way(self) -> None:
        advice = "choose another output_dir, or overwrite=true"
        if self.metrics.exists():
            raise InputError(f"{self.path} holds a finished run; {advice}")
        if self.checkpoint.exists():
            raise InputError(f"{self.path} holds an unfinished run; add resume=true, or {advice}")
        for name in ("model", "config.yaml", "predictions.jsonl", "report.html"):
            if (self.path / name).exists():
                raise InputError(f"{self.path / name} would be replaced; {advice}")

    def _check_settings_unchanged(self) -> None:
        before = _flatten(yaml.safe_load(read_text(self.checkpoint.with_name("config.yaml"))))
        now = self.flat_config
        for key in sorted(before | now):
            if not key.startswith(FREE_SETTINGS) and before.get(key) != now.get(key):
                raise InputError(
                    f"cannot resume {self.path}: it began with {key}={before.get(key)}, "
                    f"not {now.get(key)}"
                )


def _flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        name = f"{prefix}{key}"
        flat |= _flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat
