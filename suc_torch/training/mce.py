"""The minimum classification error loss of Yaman et al. (2008), one function an equation.

B is the number of lists, N of hypotheses, M of classes and K of rivals.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from suc_torch.model.decision import pair_positions

# β is the mean of those α·d of a class that are no further than this from 0.
CONFUSABLE = 1.0


class Contest(NamedTuple):
    """The D of the true class, (B,), and of its rivals, (B, K), with -inf for a missing one."""

    truth: Tensor
    rivals: Tensor


def pair(discriminants: Tensor, labels: Tensor) -> Contest:
    """The paper's contest: see `pair_positions`."""
    positions, found = pair_positions(discriminants, labels)
    pairs = discriminants.flatten(1).gather(1, positions).masked_fill(~found, -torch.inf)
    return Contest(pairs[:, 0], pairs[:, 1:])


def misclassification(contest: Contest, eta: float) -> Tensor:
    """d = -D₀ + log(mean(exp(η·Dₙ))) / η, shaped (B,). With no rival, it is -inf."""
    count = (contest.rivals > -torch.inf).sum(dim=1)
    # The gradient of logsumexp over nothing but -inf is NaN.
    rivals = contest.rivals.masked_fill(count[:, None] == 0, 0.0)
    log_mean = (eta * rivals).logsumexp(dim=1) - count.clamp(min=1).to(rivals.dtype).log()
    return (log_mean / eta - contest.truth).masked_fill(count == 0, -torch.inf)


def smoothed_error(d: Tensor, alpha: float, beta: Tensor | float) -> Tensor:
    """ℓ = sigmoid(α·d - β), shaped (B,)."""
    return torch.sigmoid(alpha * d - beta)


def class_offsets(scaled_d: Tensor, labels: Tensor, classes: int) -> Tensor:
    """β, shaped (M,), from each utterance's α·d. A class with no confusable case gets 0."""
    confusable = scaled_d.abs() <= CONFUSABLE
    zeros = scaled_d.new_zeros(classes)
    total = zeros.index_add(0, labels, torch.where(confusable, scaled_d, 0.0))
    return total / zeros.index_add(0, labels, confusable.to(zeros.dtype)).clamp(min=1)
