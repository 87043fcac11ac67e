"""Spoken utterance classification from N-best lists."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from suc_torch.errors import InputError

if TYPE_CHECKING:
    from suc_torch.asr.beam_search import BeamSearch
    from suc_torch.commands.python import train
    from suc_torch.data.utterance import Hypothesis
    from suc_torch.lm.ngram import NgramLM
    from suc_torch.model.model import Model
    from suc_torch.model.prediction import Prediction
    from suc_torch.model.rescorer import Rescorer
    from suc_torch.model.storage import load
    from suc_torch.scorers.scorer import Scorer
    from suc_torch.training.losses import Loss

__all__ = [
    "BeamSearch",
    "Hypothesis",
    "InputError",
    "Loss",
    "Model",
    "NgramLM",
    "Prediction",
    "Rescorer",
    "Scorer",
    "load",
    "train",
]

# These libraries would report on their users. Each reads its switch when it is first imported,
# which another library can bring about.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Loading a `.bin` checkpoint would ask the hub to convert it.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")

# Imported on first use, so that `suc --help` does not wait for PyTorch.
_MODULES = {
    "BeamSearch": "asr.beam_search",
    "Hypothesis": "data.utterance",
    "Loss": "training.losses",
    "Model": "model.model",
    "NgramLM": "lm.ngram",
    "Prediction": "model.prediction",
    "Rescorer": "model.rescorer",
    "Scorer": "scorers.scorer",
    "load": "model.storage",
    "train": "commands.python",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
