"""`suc_torch.train`: the same as `suc train`, from a program."""

import tempfile
from collections.abc import Sequence
from os import PathLike, fspath
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig

from suc_torch.commands.launch import lightning_kept_quiet
from suc_torch.commands.options import run_folder
from suc_torch.commands.overrides import as_override
from suc_torch.commands.train import FILES, train_into
from suc_torch.data.records import Records
from suc_torch.errors import InputError, first_line
from suc_torch.model.model import Model
from suc_torch.model.storage import load
from suc_torch.sharing import gathered


def train(
    rows: Any,
    dev: Any = None,
    test: Any = None,
    output_dir: str | PathLike[str] | None = None,
    overrides: Sequence[str] = (),
) -> Model:
    """Train a model, and return it.

    Args:
        rows: A manifest's path, dicts with a manifest's fields, a pandas DataFrame or a Hugging
            Face Dataset. `dev` and `test` are the same.
        output_dir: Where to keep the model and its results; by default, nowhere.
        overrides: The command's settings, such as `["recipe=paper", "seed=1"]`.

    Raises:
        InputError: The data or a setting cannot be used; the message says why.
    """
    if isinstance(overrides, str):
        raise InputError('overrides must be a list, such as ["recipe=paper"]')
    given = {
        name: each
        for name, each in [("train", rows), ("dev", dev), ("test", test)]
        if each is not None
    }
    paths = {name: each for name, each in given.items() if isinstance(each, str | PathLike)}
    in_memory = {name: Records.of(name, each) for name, each in given.items() if name not in paths}
    with tempfile.TemporaryDirectory() as scratch, lightning_kept_quiet():
        data = (f"data.{name}={fspath(path)}" for name, path in paths.items())
        config = _compose([f"output_dir={fspath(output_dir or scratch)}", *data, *overrides])
        folder = run_folder(config, FILES, None)
        train_into(folder, config, in_memory)
        # With several processes, the others wait here until the first has written its folder.
        model = load(gathered(folder.path)[0], trust_code=True)
        gathered(None)
    assert isinstance(model, Model)
    return model


def _compose(arguments: Sequence[str]) -> DictConfig:
    """The calling program may be using Hydra itself, and gets it back as it was."""
    state = GlobalHydra.instance()
    theirs, state.hydra = state.hydra, None
    try:
        with initialize_config_module("suc_torch.configs"):
            return compose("train", list(map(as_override, arguments)))
    except HydraException as error:
        raise InputError(first_line(error)) from error
    finally:
        GlobalHydra.instance().hydra = theirs
