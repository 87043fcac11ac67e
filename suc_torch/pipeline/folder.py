"""A run's folder, and the rules that keep an earlier run and the user's files in it safe."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import yaml

from suc_torch.errors import InputError, printable
from suc_torch.files import read_text, write_json, write_text
from suc_torch.pipeline import contents
from suc_torch.pipeline.contents import DIGEST, FIRST_CONFIG, METRICS, our_progress, our_results
from suc_torch.sharing import on_first

LOCK = ".suc-lock"
# A run's results gather here until they are complete. So do its checkpoints and its events, if a
# finished run has to stay whole meanwhile.
STAGING = "suc-unfinished"
# In STAGING: the files of the earlier run that are yet to be removed.
REPLACED = "replaced.json"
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


@dataclass
class RunFolder:
    """A run holds it with `claimed`, writes its results inside `publishing`.

    Attributes:
        config: The run's resolved settings, as plain values.
        names: The files that the run may write, besides its model.
        inputs: The files that it reads.
    """

    path: Path
    config: dict[str, Any]
    names: Sequence[str]
    inputs: Sequence[Path] = ()
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.resume and self.overwrite:
            raise InputError("choose one of resume=true and overwrite=true")
        if printable(str(self.path)) != str(self.path):  # TensorBoard could not write there.
            raise InputError(f"output_dir={self.path}: choose a name of UTF-8 text")
        nearest = next(each for each in (self.path, *self.path.absolute().parents) if each.exists())
        if not nearest.is_dir():
            raise InputError(f"output_dir={self.path}: {nearest} is a file, not a folder")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"output_dir={self.path}: {nearest} cannot be written to")
        self.staging = self.path / STAGING
        self.progress = self._place_for_progress()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and check that this one may go there."""
        with ExitStack() as stack:
            on_first(lambda: self._claim(stack))
            yield

    @property
    def tensorboard(self) -> Path:
        return self.progress / contents.BOARD

    @property
    def checkpoint(self) -> Path:
        return self.progress / contents.CHECKPOINT

    @property
    def checkpoint_to_resume(self) -> Path | None:
        return self.checkpoint if self._is_resuming and self.checkpoint.exists() else None

    @property
    def flat_config(self) -> dict[str, Any]:
        return _flatten(self.config)

    @property
    def _resumed_config(self) -> dict[str, Any]:
        """The flat settings of the run that is being resumed."""
        return _flatten(yaml.safe_load(read_text(self.progress / FIRST_CONFIG)))

    def check_data_unchanged(self, digest: str) -> None:
        expected = contents.DIGEST_VERSION + digest
        if self._is_resuming and read_text(self.progress / DIGEST) != expected:
            raise InputError(f"cannot resume {self.path}: the data has changed since it began")

    def begin(self, data_digest: str) -> None:
        """Make way for training's checkpoints and events."""
        if not self.checkpoint_to_resume:
            for path in our_progress(self.progress):
                path.unlink()
        write_text(self.progress / DIGEST, contents.DIGEST_VERSION + data_digest)
        self._write_config(self.progress / FIRST_CONFIG)

    @contextmanager
    def publishing(self, metrics: Mapping[str, Any]) -> Iterator[Path]:
        """Yield a folder for the results, which then take the place of the earlier run's."""
        for path in set(self._staged()).difference(self._own_progress()):
            path.unlink()  # Left by a run that was cut short.
        yield self.staging
        self._write_config(self.staging / contents.CONFIG)
        own = self._own_progress()
        replaced = [path for path in self._ours() if path not in own]
        write_json(self.staging / REPLACED, [str(path.relative_to(self.path)) for path in replaced])
        try:
            write_json(self.staging / METRICS, metrics)  # Last: from here on, the new run has won.
            self._finish_publishing()
        finally:
            self._finish_publishing()  # Even after Ctrl-C.

    def _claim(self, stack: ExitStack) -> None:
        if not self.path.exists():
            stack.callback(_try_to, self.path.rmdir)
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(filelock.FileLock(self.path / LOCK, blocking=False))
        except filelock.Timeout:
            raise InputError(
                f"another run is using {self.path}; choose another output_dir"
            ) from None
        # A run that is refused leaves nothing behind. filelock notices a file that has gone.
        stack.callback(_try_to, (self.path / LOCK).unlink)
        self._finish_publishing()
        if self.progress != self._place_for_progress():
            raise InputError(f"another run has just used {self.path}; choose another output_dir")
        self._check_only_ours_is_replaced()
        if self._is_resuming:
            self._check_settings_unchanged()
            if self.config.get("target_precision") is None:
                self.config["target_precision"] = self._resumed_config.get("target_precision")
        elif not self.overwrite:
            self._check_there_is_no_run()

    def _place_for_progress(self) -> Path:
        is_swapping = (self.staging / METRICS).exists()
        if (self.staging / DIGEST).exists() and not is_swapping:
            return self.staging
        holds_run = is_swapping or our_results(self.path)
        return self.staging if holds_run and not self.resume else self.path

    def _ours(self) -> list[Path]:
        return our_results(self.path) + our_progress(self.path)

    def _own_progress(self) -> list[Path]:
        return our_progress(self.progress) if DIGEST in self.names else []

    def _finish_publishing(self) -> None:
        """Swap in a complete run, if there is one. Cut short, this can be called again.

        All the old files go before any new one comes, and `metrics.json` goes first and comes
        last. So two runs are never mixed, and a part of one never passes for the whole.
        """
        if not (self.staging / METRICS).exists():
            return
        staged = sorted(self._staged(), key=lambda each: each.name == METRICS)
        moves = {path: self.path / path.relative_to(self.staging) for path in staged}
        if (listing := self.staging / REPLACED).exists():
            names = map(Path, json.loads(read_text(listing)))
            old = [self.path / name for name in names if not (name.anchor or ".." in name.parts)]
            for target in moves.values():
                if os.path.lexists(target) and target not in old:
                    raise InputError(
                        f"{target} has appeared, and no run wrote it, so the results wait in "
                        f"{self.staging}; move it, and run again with resume=true"
                    )
            for path in old:
                path.unlink(missing_ok=True)
            listing.unlink()
        for path, target in moves.items():
            target.parent.mkdir(exist_ok=True)
            shutil.move(path, target)
        for folder in (*self.staging.iterdir(), self.staging):
            _try_to(folder.rmdir)

    def _staged(self) -> list[Path]:
        names = {*contents.TRAINING_RESULTS, *contents.RESCORING_RESULTS, *contents.MODEL_FILES}
        results = (self.staging / name for name in sorted(names))
        return [*our_progress(self.staging), *filter(Path.exists, results)]

    def _write_config(self, path: Path) -> None:
        write_text(path, yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True))

    @property
    def _is_resuming(self) -> bool:
        return self.resume and all((self.progress / n).exists() for n in (DIGEST, FIRST_CONFIG))

    def _check_only_ours_is_replaced(self) -> None:
        ours = self._ours()
        advice = "move it, or choose another output_dir"
        model = self.path / contents.MODEL
        folders = (model, self.path / contents.BOARD, (self.path / DIGEST).parent, self.staging)
        files = (self.path / name for name in (*self.names, *contents.MODEL_FILES))
        for path in (*filter(Path.is_file, folders), *files):
            if os.path.lexists(path) and path not in ours:
                raise InputError(f"{path} would be replaced, and no run wrote it; {advice}")
        if model.is_symlink():
            raise InputError(f"{model} is a link to a model that belongs elsewhere; {advice}")
        if model.is_dir() and any(model.iterdir()) and model not in (p.parent for p in ours):
            raise InputError(f"{model} is in the way, and is no suc-torch model; {advice}")
        for path in ours:
            if any(each.exists() and each.samefile(path) for each in self.inputs):
                raise InputError(f"{path} is an input of this run, and would be replaced; {advice}")

    def _check_there_is_no_run(self) -> None:
        advice = "choose another output_dir, or overwrite=true"
        if results := our_results(self.path):
            what = "a finished run" if results[0].name == METRICS else "a model"
            raise InputError(f"{self.path} holds {what}; {advice}")
        if self.checkpoint.exists():
            raise InputError(f"{self.path} holds an unfinished run; add resume=true, or {advice}")

    def _check_settings_unchanged(self) -> None:
        if not contents.is_resumable(self.progress):
            raise InputError(
                f"cannot resume {self.path}: an earlier release began it; use overwrite=true"
            )
        before, now = self._resumed_config, self.flat_config
        for key in sorted(before | now):
            if not key.startswith(FREE_SETTINGS) and before.get(key) != now.get(key):
                raise InputError(
                    f"cannot resume {self.path}: it began with {key}={before.get(key)}, "
                    f"not {now.get(key)}"
                )


def _try_to(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()


def _flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        name = f"{prefix}{key}"
        flat |= _flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat
