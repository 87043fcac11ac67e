"""Low-rank adapters of an acoustic model: each adds up @ down to a linear layer's weights."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from suc_torch.errors import InputError

# Parts of the names of linear layers that see no speech, or that are another kind of adapter.
LEFT_ALONE = ("relative_k_proj", "rel_pos", "adapter_layer")


class Adapters:
    """Their values at one moment. With no tensors, it stands for the pretrained model.

    Attributes:
        tensors: `<layer>.down`, (rank, inputs), and `<layer>.up`, (outputs, rank).
    """

    def __init__(self, tensors: Mapping[str, Tensor] | None = None) -> None:
        self.tensors = {
            name: each.detach().to("cpu", copy=True) for name, each in (tensors or {}).items()
        }

    def __bool__(self) -> bool:
        return bool(self.tensors)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name in sorted(self.tensors):
            digest.update(name.encode() + self.tensors[name].numpy().tobytes())
        return digest.hexdigest() if self else ""

    @torch.no_grad()
    def merge_into(self, network: nn.Module) -> None:
        """It then runs as fast as it did without them."""
        layers = dict(network.named_modules())
        for name in {each.rpartition(".")[0] for each in self.tensors}:
            if not isinstance(layer := layers.get(name), nn.Linear):
                raise InputError(f"the acoustic model has no layer {name}, which was adapted")
            up, down = (self.tensors[f"{name}.{part}"] for part in ("up", "down"))
            layer.weight.addmm_(up.to(layer.weight), down.to(layer.weight))


def add_trainable_adapters(network: Any, rank: int) -> dict[str, nn.Parameter]:
    """To the encoder's layers. They start at no change, and are named as in `Adapters.tensors`."""
    import peft  # Slow to import, and only training needs it.

    names = [
        name
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear)
        and ".layers." in name
        and not any(part in name for part in LEFT_ALONE)
    ]
    peft.inject_adapter_in_model(
        peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=names), network
    )
    parameters = {}
    for name in names:
        layer = network.get_submodule(name)
        parameters[f"{name}.down"] = layer.lora_A["default"].float().weight
        parameters[f"{name}.up"] = layer.lora_B["default"].float().weight
    return parameters
