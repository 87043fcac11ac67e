"""Runs a command under Hydra, and turns faults in its input into short messages."""

import atexit
import gc
import logging
import math
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import hydra
import platformdirs
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from suc_torch.commands import sweep
from suc_torch.commands.overrides import as_override
from suc_torch.errors import InputError, first_line, printable

OmegaConf.register_resolver("user_cache_dir", lambda: platformdirs.user_cache_dir("suc-torch"))
OmegaConf.register_resolver("product", lambda *factors: math.prod(factors))


def launch(command: str, arguments: Sequence[str]) -> None:
    """Call `run` in the module of that name, with the config of that name."""
    # PyTorch's switch for huge pages, which halves the cost of a large gradient on Linux.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    typed, sweeping = sys.argv, not sweep.FLAGS.isdisjoint(arguments)
    jobs: list[sweep.Job] = []

    @hydra.main(config_path="pkg://suc_torch.configs", config_name=command)
    def task(config: DictConfig) -> None:
        # Lightning starts its other processes from this, with more overrides at the end.
        flags_first = sorted(arguments, key=lambda each: each not in sweep.FLAGS)
        sys.argv = [*typed[: max(1, len(typed) - len(arguments))], *flags_first]
        with _reporting_faults():
            for key in sorted(OmegaConf.missing_keys(config)):
                raise InputError(f"{key}=... is required; see `suc {command} --help`")
            module = _import_quickly(f"suc_torch.commands.{command}")
            _set_up_logging()
            if command in ("train", "rescore") or config.get("trust_code"):
                sys.path.append(str(Path.cwd()))  # Where users keep their own features and scorers.
            with lightning_kept_quiet():
                if job := module.run(config):
                    jobs.append(job)

    overrides = [as_override(argument, sweeping) for argument in arguments]
    if sweeping:  # Argparse wants the overrides in one run.
        overrides = sorted(
            [*overrides, sweep.fixed_keys_override(overrides)],
            key=lambda each: each not in sweep.FLAGS,
        )
    sys.argv = [typed[0], *overrides]
    try:
        task()
    finally:
        sys.argv = typed
        if sweeping and jobs:
            sweep.print_table(jobs)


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


@atexit.register
def _thaw() -> None:
    """Triton, which training imports, would list its frozen objects as leaks."""
    if "triton" in sys.modules:
        gc.unfreeze()


@contextmanager
def _reporting_faults() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit("\n".join(f"error: {line}" for line in str(error).splitlines()))
    except OmegaConfBaseException as error:
        sys.exit(printable(f"error: {first_line(error)}"))
    except BrokenPipeError:  # As in `suc predict ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        if error.strerror is None:
            raise
        place = "" if error.filename is None else f"{error.filename}: "
        sys.exit(printable(f"error: {place}{error.strerror}"))
    except KeyboardInterrupt:
        sys.exit(130)


class _PrintableFormatter(logging.Formatter):
    """Messages quote the user's files, whose text must not steer the terminal."""

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return printable(super().formatMessage(record))


def _report_from_thread(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard writes on a thread, and raises a full disk's error again on the main one."""
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)


def _set_up_logging() -> None:
    threading.excepthook = _report_from_thread
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter())
    ours = logging.getLogger("suc_torch")
    ours.handlers, ours.propagate = [handler], False
    ours.setLevel(logging.INFO)


@contextmanager
def lightning_kept_quiet() -> Iterator[None]:
    """Its notes and tips are about choices that the user did not make."""
    with warnings.catch_warnings():
        for name in ("pytorch_lightning", "lightning_fabric"):
            logging.getLogger(name).setLevel(logging.WARNING)
            warnings.filterwarnings("ignore", module=name)
        yield
