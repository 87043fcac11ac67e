"""Moving tensors."""

import torch
from torch import Tensor


def moved(tensor: Tensor, device: torch.device) -> Tensor:
    """Only CUDA is safe not to wait for: Apple's MPS may read a tensor after it has been freed."""
    return tensor.to(device, non_blocking=device.type == "cuda")
