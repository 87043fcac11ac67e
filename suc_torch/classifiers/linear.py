"""A linear classifier whose table of weights is sparse."""

from typing import NamedTuple

from suc_torch.data.bags import Bags, Counts


class LinearClassifier(NamedTuple):
    """`weights` has a bag for each feature, of classes and their weights."""

    weights: Bags
    classes: int

    def __call__(self, rows: Bags) -> Counts:
        """Returns: (rows, classes)."""
        return rows.times(self.weights, self.classes)
