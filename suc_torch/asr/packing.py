"""Linear layers whose weights are laid out for oneDNN once, and not at every call.

On a short recording, laying them out takes a CPU longer than multiplying by them.
"""

import platform
from typing import Any

import torch
from torch import Tensor, nn

# Other networks, such as WavLM, read their layers' weights themselves.
PACKABLE = ("wav2vec2", "hubert", "parakeet_ctc")
TYPICAL_FRAMES = 64


class _Linear(nn.Module):
    def __init__(self, layer: nn.Linear | nn.Conv1d) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(
            layer.weight.flatten(1), TYPICAL_FRAMES
        )
        self.bias = layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self.packed.dtype)
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, "none", [], "")


class _Pointwise(_Linear):
    """A convolution over one frame."""

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs.transpose(1, 2)).transpose(1, 2)


def pack_weights(network: Any) -> None:
    """For inference only. These are the operators that `torch.compile` uses on frozen weights."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    has_kernels = is_x86 and torch.backends.mkldnn.is_available()
    if not (has_kernels and network.device.type == "cpu" and network.config.model_type in PACKABLE):
        return
    # By name, so that each layer's old weights are freed at once.
    for name in [name for name, _ in network.named_modules()]:
        layer = network.get_submodule(name)
        if type(layer) is nn.Linear:
            network.set_submodule(name, _Linear(layer))
        elif type(layer) is nn.Conv1d and _is_pointwise(layer):
            network.set_submodule(name, _Pointwise(layer))


def _is_pointwise(layer: nn.Conv1d) -> bool:
    return (layer.kernel_size, layer.stride, layer.padding, layer.groups) == ((1,), (1,), (0,), 1)
