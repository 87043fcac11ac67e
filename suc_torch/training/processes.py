"""The processes that a run has: its own, or those of torchrun or SLURM."""

import logging
import os

import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from pytorch_lightning.strategies import DDPStrategy, SingleDeviceStrategy
from pytorch_lightning.strategies.launchers import _SubprocessScriptLauncher

from suc_torch.errors import InputError, first_line

SRUN_ADVICE = "use srun --nodes=N --ntasks-per-node=GPUS, with trainer=slurm"


def slurm_environment() -> ClusterEnvironment | None:
    """None outside SLURM. Lightning would take a job's allocation for running processes."""
    if TorchElasticEnvironment.detect() or "SLURM_NTASKS" not in os.environ:
        return None
    if _slurm_tasks() == 1:
        return LightningEnvironment()
    if "SLURM_NTASKS_PER_NODE" not in os.environ:
        raise InputError(f"srun started {_slurm_tasks()} tasks with --ntasks; {SRUN_ADVICE}")
    # Its requeueing would start the same command again, without resume=true.
    return SLURMEnvironment(auto_requeue=False)


def start_processes(trainer: pl.Trainer) -> None:
    """Lightning would wait until `fit`, but the stages before that are shared out too."""
    _check_count(trainer)
    _share_cores(trainer.num_devices)
    strategy = trainer.strategy
    if isinstance(strategy, SingleDeviceStrategy):
        return
    launcher = strategy.launcher
    if type(strategy) is not DDPStrategy or not isinstance(launcher, _SubprocessScriptLauncher):
        raise InputError("trainer.strategy must be auto or ddp")
    try:
        launcher.launch(strategy.setup_environment, trainer=trainer)
    except ValueError as error:
        raise InputError(f"trainer: {first_line(error)}") from error
    if not trainer.is_global_zero:
        logging.getLogger("suc_torch").setLevel(logging.ERROR)


def _check_count(trainer: pl.Trainer) -> None:
    wanted = trainer.num_devices * trainer.num_nodes
    # torchrun sets these, and so does Lightning for an earlier job of a sweep.
    started = int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else _slurm_tasks()
    if started not in (1, wanted):
        raise InputError(
            f"{started} processes are running, but trainer.devices × trainer.num_nodes is "
            f"{wanted}; set those, or {SRUN_ADVICE}"
        )
    is_alone = started == 1 and "SLURM_NTASKS" in os.environ and "NODE_RANK" not in os.environ
    if is_alone and trainer.num_nodes > 1:
        raise InputError(
            f"trainer.num_nodes is {trainer.num_nodes}, but only one task is running; {SRUN_ADVICE}"
        )


def _slurm_tasks() -> int:
    """Those that are running. A batch script is one task, however many its job may start."""
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))


def _share_cores(processes: int) -> None:
    """torchrun gives each process one thread, and decoding needs all that there are."""
    if TorchElasticEnvironment.detect() and os.environ.get("OMP_NUM_THREADS") == "1":
        has_affinity = hasattr(os, "sched_getaffinity")
        cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
        torch.set_num_threads(max(1, cores // processes))
