"""Half precision, where the hardware makes it fast."""

import os
from functools import cache

import torch
from torch import nn


def uses_bfloat16(device: torch.device) -> bool:
    is_allowed = os.environ.get("SUC_BFLOAT16", "").lower() not in ("0", "false", "no", "off")
    return is_allowed and has_fast_bfloat16(device)


def precision_name(device: torch.device) -> str:
    """For the keys of cached results."""
    return "bfloat16" if uses_bfloat16(device) else "float32"


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not hasattr(torch.cpu, "get_capabilities"):  # An older PyTorch.
        return False
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """Matrix products and convolutions in bfloat16, and the rest in float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and uses_bfloat16(device))


def halve_weights(network: nn.Module) -> None:
    """For inference under `mixed_precision`, which would otherwise convert them on every call."""
    if uses_bfloat16(next(network.parameters()).device):
        for module in network.modules():
            # GPT-2's linear layers go by the second name.
            if isinstance(module, nn.Linear | nn.Conv1d) or type(module).__name__ == "Conv1D":
                module.to(torch.bfloat16)
