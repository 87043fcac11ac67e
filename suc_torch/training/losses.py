"""The losses that a recipe can choose."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import chain

import torch
from pydantic import PositiveFloat, validate_call
from torch import Tensor, nn

from suc_torch.model.decision import DecisionRule, class_scores
from suc_torch.sharing import gathered
from suc_torch.training import mce


class Loss(nn.Module):
    """Takes D, (lists, hypotheses, classes), and the true classes; gives each list's loss.

    Any parameters that it has are trained with the classifier's step size.
    """

    def prepare(self, classes: int, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Called before each inner iteration, with the D and labels of this process's lists."""


class MCE(Loss, ABC):
    """A smoothed count of errors. Subclasses say who the true class's rivals are."""

    beta: Tensor

    @validate_call
    def __init__(self, eta: PositiveFloat, alpha: PositiveFloat) -> None:
        super().__init__()
        self.eta, self.alpha = eta, alpha
        self.register_buffer("beta", torch.zeros(0), persistent=False)
        self.scaled_d = torch.zeros(0)  # The α·d of each training list, from which β was set.

    @abstractmethod
    def contest(self, discriminants: Tensor, labels: Tensor) -> mce.Contest: ...

    def prepare(self, classes: int, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        own = [(torch.zeros(0), torch.zeros(0, dtype=torch.int64))]
        for discriminants, labels in batches:
            d = mce.misclassification(self.contest(discriminants, labels), self.eta)
            own.append((self.alpha * d.cpu(), labels.cpu()))
        scaled, labels = map(torch.cat, zip(*chain.from_iterable(gathered(own)), strict=True))
        self.scaled_d = scaled
        self.beta = mce.class_offsets(scaled, labels, classes).to(self.beta.device)

    def forward(self, discriminants: Tensor, labels: Tensor) -> Tensor:
        d = mce.misclassification(self.contest(discriminants, labels), self.eta)
        return mce.smoothed_error(d, self.alpha, self.beta[labels] if len(self.beta) else 0.0)


class PairedMCE(MCE):
    """The paper's loss: no two classes may use the same hypothesis."""

    def contest(self, discriminants: Tensor, labels: Tensor) -> mce.Contest:
        return mce.pair(discriminants, labels)


class ClassMCE(MCE):
    """Every other class is a rival, with the score that the decision rule gives it."""

    def __init__(self, eta: float, alpha: float, rule: DecisionRule) -> None:
        super().__init__(eta=eta, alpha=alpha)
        self.rule = rule

    def contest(self, discriminants: Tensor, labels: Tensor) -> mce.Contest:
        scores, truth = class_scores(discriminants, self.rule), labels[:, None]
        return mce.Contest(scores.gather(1, truth)[:, 0], scores.scatter(1, truth, -torch.inf))


class SummedLikelihood(Loss):
    """-log P(C|X), where P(C|X) sums exp(D) over the hypotheses."""

    def forward(self, discriminants: Tensor, labels: Tensor) -> Tensor:
        scores = class_scores(discriminants, "sum")
        return nn.functional.cross_entropy(scores, labels, reduction="none")
