"""Runs a command under Hydra, and turns faults in its input into short messages."""

import gc
import logging
import math
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import hydra
import platformdirs
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from suc_torch.errors import InputError, first_line

# Their values are text, whatever Hydra's grammar would make of `call (1).wav` or `007`.
TEXT_KEYS = (
    "acoustic_model",
    "cache_dir",
    "classifier.pretrained",
    "data.audio_root",
    "data.dev",
    "data.test",
    "data.train",
    "data_root",
    "features.causal_lm",
    "features.coherence",
    "input",
    "labels",
    "lm.arpa",
    "lm.text",
    "model_dir",
    "output_dir",
)
# Groups that take keys which no config file lists.
OPEN_GROUPS = ("trainer.", "data.columns.", "features.")
SWEEP_FLAGS = frozenset({"-m", "--multirun"})

OmegaConf.register_new_resolver("user_cache_dir", lambda: platformdirs.user_cache_dir("suc-torch"))
OmegaConf.register_new_resolver("product", lambda *factors: math.prod(factors))


def launch(command: str, arguments: Sequence[str]) -> None:
    """Call `run` in the module of that name, with the config of that name."""
    # PyTorch's switch for huge pages, which halves the cost of a large gradient on Linux.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    typed, sweeping = sys.argv, not SWEEP_FLAGS.isdisjoint(arguments)

    @hydra.main(version_base="1.3", config_path="pkg://suc_torch.configs", config_name=command)
    def task(config: DictConfig) -> None:
        # Lightning starts its other processes from this, with more overrides at the end.
        flags_first = sorted(arguments, key=lambda each: each not in SWEEP_FLAGS)
        sys.argv = [*typed[: max(1, len(typed) - len(arguments))], *flags_first]
        with _reporting_faults():
            for key in sorted(OmegaConf.missing_keys(config)):
                raise InputError(f"{key}=... is required; see `suc {command} --help`")
            module = _import_quickly(f"suc_torch.commands.{command}")
            _set_up_logging()
            if config.get("features") or config.get("trust_code"):
                sys.path.append(str(Path.cwd()))  # Where users keep their own features.
            module.run(config)

    sys.argv = [typed[0], *(as_override(argument, sweeping) for argument in arguments)]
    try:
        task()
    finally:
        sys.argv = typed


def as_override(argument: str, sweeping: bool = False) -> str:
    """Put what the user typed into Hydra's grammar."""
    key, equals, value = argument.partition("=")
    is_text = key in TEXT_KEYS or key.startswith("data.columns.")
    uses_grammar = value == "null" or value.startswith(("'", '"')) or (sweeping and "," in value)
    if is_text and value and not uses_grammar:
        value = QuotedString(value, Quote.single).with_quotes()
    return f"{'++' * key.startswith(OPEN_GROUPS)}{key}{equals}{value}"


def _import_quickly(name: str) -> ModuleType:
    """PyTorch makes a million lasting objects, which the collector would scan again and again."""
    if name in sys.modules:
        return sys.modules[name]
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _reporting_faults() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit("\n".join(f"error: {line}" for line in str(error).splitlines()))
    except OmegaConfBaseException as error:
        sys.exit(f"error: {first_line(error)}")
    except BrokenPipeError:  # As in `suc predict ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"error: {error.filename}: {error.strerror}")
    except KeyboardInterrupt:
        sys.exit(130)


def _set_up_logging() -> None:
    ours = logging.getLogger("suc_torch")
    ours.handlers, ours.propagate = [logging.StreamHandler()], False
    ours.setLevel(logging.INFO)
    # Lightning's notes and tips are about choices that the user did not make.
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
        warnings.filterwarnings("ignore", module=name)
