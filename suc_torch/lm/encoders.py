"""How a pretrained text encoder is meant to be used: what precedes a text, and what is pooled."""

import re
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from suc_torch.errors import InputError
from suc_torch.pretrained import Checkpoint

Pooling = Literal["mean", "cls", "max", "lasttoken", "weightedmean"]

# The switches in sentence-transformers' files. A mean over √length differs only in scale.
POOLING_SWITCHES: dict[str, Pooling] = {
    "mean_tokens": "mean",
    "cls_token": "cls",
    "max_tokens": "max",
    "lasttoken": "lasttoken",
    "weightedmean_tokens": "weightedmean",
    "mean_sqrt_len_tokens": "mean",
}
# Only the model cards of this family say that it needs a prefix.
E5_NAME, E5_PREFIX = re.compile(r"(multilingual-)?e5-(small|base|large)(?!.*instruct)"), "query: "


def read_pooling(checkpoint: Checkpoint) -> Pooling:
    """The mean, unless the checkpoint says otherwise."""
    modules = checkpoint.settings_in("modules.json") or []
    folders = [each["path"] for each in modules if each["type"].endswith(".Pooling")]
    if not folders:
        return "mean"
    settings = checkpoint.settings_in(f"{folders[0]}/config.json") or {}
    for switch, pooling in POOLING_SWITCHES.items():
        if settings.get(f"pooling_mode_{switch}") or settings.get("pooling_mode") == pooling:
            return pooling
    raise InputError(f"{checkpoint.what}: its pooling, in {folders[0]}, is of an unknown kind")


def read_prefix(checkpoint: Checkpoint) -> str:
    settings = checkpoint.settings_in("config_sentence_transformers.json") or {}
    prompts = {name.lower(): text for name, text in (settings.get("prompts") or {}).items()}
    for name in ("classification", settings.get("default_prompt_name")):
        if name and prompts.get(name.lower()):
            return prompts[name.lower()]
    return E5_PREFIX if E5_NAME.match(Path(checkpoint.name).name) else ""


def pool(states: Tensor, mask: Tensor, pooling: Pooling) -> Tensor:
    """(sentences, tokens, width) gives (sentences, width). `mask` is 0 on trailing padding."""
    if pooling == "cls":
        return states[:, 0]
    if pooling == "max":
        return states.masked_fill(mask[..., None] == 0, -torch.inf).amax(dim=1)
    places = mask.cumsum(dim=1) * mask
    if pooling == "lasttoken":
        return states[torch.arange(len(states), device=states.device), places.argmax(dim=1)]
    weights = places if pooling == "weightedmean" else mask
    return (states * weights[..., None]).sum(dim=1) / weights.sum(dim=1, keepdim=True)
