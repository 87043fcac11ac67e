"""What a run's folder holds, and which of the files there are ours to replace.

Names alone prove nothing: other tools also write a `config.yaml`, a `metrics.json` or a `model/`.
"""

import json
from contextlib import suppress
from pathlib import Path

from suc_torch.errors import InputError
from suc_torch.files import read_text
from suc_torch.model.storage import ARPA, DESCRIPTION, TENSORS

METRICS, CONFIG, MODEL, BOARD = "metrics.json", "config.yaml", "model", "tensorboard"
PREDICTIONS, REPORT, HUNTED = "predictions.jsonl", "report.html", "features.jsonl"
SYNTHETIC_TEST, SYNTHETIC_EXAMPLE = "synthetic-test.jsonl", "synthetic-example.wav"
TO_LABEL = "to-label.jsonl"
DIGEST, CHECKPOINT, FIRST_CONFIG = (
    f"checkpoints/{name}" for name in ("data.sha256", "last.ckpt", CONFIG)
)
EVENTS_SUFFIX = ".suc"
# Starts the digest of a run whose checkpoint this release can resume.
DIGEST_VERSION = "2 "

# In each group, the first file vouches for the others.
MODEL_FILES = tuple(f"{MODEL}/{name}" for name in (DESCRIPTION, TENSORS, ARPA))
TRAINING_RESULTS = (
    METRICS,
    CONFIG,
    PREDICTIONS,
    REPORT,
    SYNTHETIC_TEST,
    SYNTHETIC_EXAMPLE,
    TO_LABEL,
)
RESCORING_RESULTS = (METRICS, CONFIG, PREDICTIONS, REPORT, HUNTED)
PROGRESS = (DIGEST, CHECKPOINT, FIRST_CONFIG)


def our_results(folder: Path) -> list[Path]:
    """Those of a finished run, and its model; `metrics.json` comes first."""
    names: tuple[str, ...] = ()
    keys = _keys_in(folder / METRICS)
    if keys >= {"baselines", "iterations"}:
        names += TRAINING_RESULTS
    elif keys >= {"cross_validation", "kept_baseline"}:
        names += RESCORING_RESULTS
    if _keys_in(folder / MODEL / DESCRIPTION) >= {"format_version", "normaliser"}:
        names += MODEL_FILES
    return [folder / name for name in names if (folder / name).is_file()]


def our_progress(folder: Path) -> list[Path]:
    """What training writes while it runs; the digest comes last."""
    events = list((folder / BOARD).glob(f"events.out.tfevents.*{EVENTS_SUFFIX}"))
    names = reversed(PROGRESS) if (folder / DIGEST).is_file() else ()
    return events + [folder / name for name in names if (folder / name).is_file()]


def is_resumable(folder: Path) -> bool:
    """Whether the run that has begun there was begun by a release with the same checkpoints."""
    return read_text(folder / DIGEST).startswith(DIGEST_VERSION)


def _keys_in(path: Path) -> set[str]:
    with suppress(InputError, ValueError, RecursionError):
        if isinstance(value := json.loads(read_text(path)), dict):
            return set(value)
    return set()
