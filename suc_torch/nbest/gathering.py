"""What a scorer needs of each hypothesis or each list, before that is batched."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from suc_torch.data.bags import Bags, Indices, TensorBags


class PerHypothesis(NamedTuple):
    """In a batch of B lists, padded to N, it becomes a (B, N, ...) tensor, or B × N bags.

    Attributes:
        values: An array or `Bags`.
        rows: The row of `values` that each hypothesis has, if some share one.
    """

    values: Any
    rows: Indices | None = None


class PerList(NamedTuple):
    """It becomes a (B, ...) tensor, or B bags."""

    values: Any
    rows: Indices | None = None


Column = PerHypothesis | PerList
Gathered = Tensor | TensorBags


def gather(column: Column, lists: Indices, hypotheses: Indices, is_padding: Any) -> Gathered:
    """`hypotheses` has the shape (B, N), and repeats real ones as padding, whose bags are empty."""
    is_per_list = isinstance(column, PerList)
    rows = lists if is_per_list else hypotheses
    if column.rows is not None:
        rows = column.rows[rows]
    if not isinstance(column.values, Bags):
        return torch.from_numpy(column.values[rows])
    return column.values.take(
        rows if is_per_list else np.where(is_padding, -1, rows).ravel()
    ).tensors()
