"""The losses that a recipe can choose."""

from collections.abc import Iterable

import torch
from pydantic import PositiveFloat, validate_call
from torch import Tensor, nn

from suc_torch.model.discriminant import class_scores
from suc_torch.training import mce


class Loss(nn.Module):
    """Takes D, (lists, hypotheses, classes), and the true classes; gives each list's loss."""

    def prepare(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Called before each inner iteration, with the D and the labels of the training set."""


class PairedMCE(Loss):
    """The paper's loss."""

    @validate_call
    def __init__(self, eta: PositiveFloat, alpha: PositiveFloat) -> None:
        super().__init__()
        self.eta, self.alpha = eta, alpha
        self.beta: Tensor | None = None

    def prepare(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        distances, all_labels = [], []
        for discriminants, labels in batches:
            distances.append(mce.misclassification(mce.pair(discriminants, labels), self.eta))
            all_labels.append(labels)
        classes = discriminants.shape[-1]
        scaled = self.alpha * torch.cat(distances)
        self.beta = mce.class_offsets(scaled, torch.cat(all_labels), classes)

    def forward(self, discriminants: Tensor, labels: Tensor) -> Tensor:
        d = mce.misclassification(mce.pair(discriminants, labels), self.eta)
        return mce.smoothed_error(d, self.alpha, 0.0 if self.beta is None else self.beta[labels])


class SummedLikelihood(Loss):
    """-log P(C|X), where P(C|X) sums exp(D) over the hypotheses."""

    def forward(self, discriminants: Tensor, labels: Tensor) -> Tensor:
        scores = class_scores(discriminants, "sum")
        return nn.functional.cross_entropy(scores, labels, reduction="none")
