"""P(W | C, X): which hypothesis, with its slots, stands for a class.

B is the number of lists, N of hypotheses, M of classes and F of a reading's FEATURES.
"""

import torch
from torch import Tensor, nn

from suc_torch.nbest.lists import LIST_KINDS
from suc_torch.slots.filler import FEATURES

# The mean and the deviation of each weight, until held-out lists say more.
PRIORS = {
    "discriminant": (1.0, 1.0),
    "tagging": (2.0, 1.0),
    "frame": (0.25, 0.5),
    "values": (0.25, 0.5),
    "words": (0.5, 1.0),
    "slots": (2.0, 1.5),
    "novelty": (1.0, 1.0),
    "repeats": (-4.0, 2.0),
}
# The lowest weight of D, so that a likelier hypothesis never does worse for it.
MIN_SHARE = 0.05


class ReadingRanker(nn.Module):
    """`weights`, (LIST_KINDS, 1 + F), are those of D and then of each feature."""

    def __init__(self) -> None:
        super().__init__()
        means = [PRIORS[name][0] for name in ("discriminant", *FEATURES)]
        self.weights = nn.Parameter(torch.tensor([means] * len(LIST_KINDS)))

    def forward(self, discriminants: Tensor, features: Tensor, kinds: Tensor) -> Tensor:
        """Takes D of one class, (B, N), and features, (B, N, F). Returns: (B, N) log P(W|C,X)."""
        is_padding, weights = discriminants == -torch.inf, self.weights.index_select(0, kinds)
        of_words = weights[:, :1].clamp(min=MIN_SHARE) * discriminants.masked_fill(is_padding, 0)
        scores = of_words + (features * weights[:, None, 1:]).sum(dim=2)
        return scores.masked_fill(is_padding, -torch.inf).log_softmax(dim=1)

    def strain(self) -> Tensor:
        """Minus the log of the weights' prior."""
        priors = [PRIORS[name] for name in ("discriminant", *FEATURES)]
        means, deviations = self.weights.new_tensor(priors).T
        return ((self.weights - means) / deviations).square().sum() / 2

    def with_wrong_slots_as_a_class(
        self, discriminants: Tensor, labels: Tensor, kinds: Tensor, features: Tensor, errors: Tensor
    ) -> Tensor:
        """So that any loss counts a wrong slot as it would a wrong class.

        The true class keeps the hypotheses with the fewest slot errors. The others become a class
        of their own. Together they score what the true class did.

        Args:
            discriminants: (B, N, M)
            errors: (B, N), or -1 throughout a list whose slots are not known.

        Returns:
            (B, N, M + 1)
        """
        truth = labels[:, None, None].expand(-1, discriminants.shape[1], 1)
        of_truth = discriminants.gather(2, truth)[..., 0]
        shared = of_truth.logsumexp(dim=1, keepdim=True) + self(of_truth, features, kinds)
        shared = torch.where(errors < 0, of_truth, shared)
        is_right = errors == errors.amin(dim=1, keepdim=True)
        right, wrong = (shared.masked_fill(~each, -torch.inf) for each in (is_right, ~is_right))
        return torch.cat([discriminants.scatter(2, truth, right[..., None]), wrong[..., None]], 2)
