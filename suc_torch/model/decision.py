"""From D to a class."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from suc_torch.data.bags import Indices

DecisionRule = Literal["max", "sum"]


class ClassScores(NamedTuple):
    """Of U lists and M classes.

    Attributes:
        scores: (U, M) D, reduced over the hypotheses by the decision rule.
        winners: (U, M) The hypothesis with the highest D for each class.
        has_sound: (U,) 1 where the sound had a say.
        by_hypothesis: In a model with slots, each list's D under its best class.
    """

    scores: NDArray[np.float32]
    winners: Indices
    has_sound: Indices
    by_hypothesis: Mapping[int, Tensor] = {}


def class_scores(discriminants: Tensor, rule: DecisionRule) -> Tensor:
    """Each class's best hypothesis, as in the paper, or the sum over its hypotheses.

    Args:
        discriminants: (lists, hypotheses, classes)

    Returns:
        (lists, classes) The decision is the class with the highest score.
    """
    return discriminants.amax(dim=1) if rule == "max" else discriminants.logsumexp(dim=1)


def pair_positions(discriminants: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Give each list's label its best hypothesis, then keep taking the best pair of those left.

    Args:
        discriminants: (lists, hypotheses, classes), with -inf where a list is padded.
        labels: (lists,)

    Returns:
        Each pair's `hypothesis × classes + class`, and whether the list had one left to give;
        both (lists, pairs).
    """
    _, hypotheses, classes = discriminants.shape
    rows = torch.arange(len(labels), device=labels.device)
    left = discriminants.detach().clone()
    hypothesis, label = left[rows, :, labels].argmax(dim=1), labels
    chosen, found = [hypothesis * classes + label], [torch.ones_like(labels, dtype=torch.bool)]
    taken = left.new_full((), -torch.inf)  # A plain number would make a GPU wait for its copy.
    for _ in range(min(hypotheses, classes) - 1):
        left[rows, hypothesis] = taken
        left[rows, :, label] = taken
        best, position = left.flatten(1).max(dim=1)
        hypothesis, label = position // classes, position % classes
        chosen.append(position)
        found.append(best > -torch.inf)
    return torch.stack(chosen, dim=1), torch.stack(found, dim=1)
