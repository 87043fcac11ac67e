"""`suc compare`."""

from pathlib import Path

from omegaconf import DictConfig
from pydantic import NonNegativeInt, ValidationError
from rich.console import Console

from suc_torch.commands.evaluate import evaluate_on, read_test
from suc_torch.commands.options import DataOptions, DeviceOptions, parse
from suc_torch.errors import InputError
from suc_torch.evaluation.comparison import Judged, Run, comparison
from suc_torch.files import UserPath, read_lines
from suc_torch.model.model import Model
from suc_torch.model.storage import load
from suc_torch.pipeline.contents import PREDICTIONS


class _Data(DataOptions):
    test: UserPath | None


class _Options(DeviceOptions):
    runs: list[UserPath] | UserPath
    data: _Data
    shown: NonNegativeInt
    trust_code: bool
    channel: NonNegativeInt | None
    cache_dir: UserPath


def run(config: DictConfig) -> None:
    options = parse(_Options, config)
    given = options.runs if isinstance(options.runs, list) else [options.runs]
    folders = [each for folder in given for each in _runs_in(folder)]
    if len(folders) < 2:
        raise InputError("give two runs or more, as in runs=[runs/a,runs/b], or a sweep's folder")
    runs = [
        Run(name, _judged(folder, options))
        for name, folder in zip(_names(folders), folders, strict=True)
    ]
    Console(markup=False, highlight=False, emoji=False).print(*comparison(runs, options.shown))


def _runs_in(folder: Path) -> list[Path]:
    """A sweep's folder stands for its jobs."""
    jobs = sorted(path.parent for path in folder.glob(f"*/{PREDICTIONS}"))
    return jobs if jobs and not (folder / PREDICTIONS).exists() else [folder]


def _names(folders: list[Path]) -> list[str]:
    names = [folder.name for folder in folders]
    return names if len(set(names)) == len(names) else list(map(str, folders))


def _judged(folder: Path, options: _Options) -> list[Judged]:
    if options.data.test:
        model = load(folder, options.chosen_device(), trust_code=options.trust_code)
        if not isinstance(model, Model):
            raise InputError(f"{folder} is a rescoring model; suc compare needs classifiers")
        test = read_test(model, options.data.test, options.data, options.channel)
        return [Judged(**row) for row in evaluate_on(model, test, options.cache_dir).rows()]
    try:
        rows = [Judged.model_validate_json(line) for line in read_lines(folder / PREDICTIONS)]
    except ValidationError:
        rows = []
    if not rows:
        raise InputError(f"{folder / PREDICTIONS} holds no classifier's predictions")
    return rows
