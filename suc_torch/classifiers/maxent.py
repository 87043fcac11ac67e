"""The maximum-entropy classifier."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from suc_torch.classifiers.base import Classifier, ClassifierInput
from suc_torch.classifiers.features import TextFeatures
from suc_torch.data.bags import Bags

MAX_FIT_STEPS = 100


class MaxEntClassifier(Classifier):
    """P(C|W) ∝ exp(Σ λ·f(C, W)), where each feature says whether W has an n-gram.

    Attributes:
        weights: (n-grams, classes) λ.
    """

    def __init__(self, classes: int, features: Any) -> None:
        super().__init__()
        self.features = TextFeatures.model_validate(features)
        self.weights = nn.Parameter(torch.zeros(len(self.features), classes))

    @classmethod
    def fit(
        cls, sentences: Sequence[str], labels: Tensor, classes: int, order: int, variance: float
    ) -> Self:
        """Maximise the likelihood of `labels`, under a Gaussian prior of that `variance`."""
        classifier = cls(classes, TextFeatures.binary(sentences, order))
        bags = classifier.count(sentences)
        features, starts = torch.from_numpy(bags.items).long(), torch.from_numpy(bags.starts[:-1])
        weights = classifier.weights
        optimizer = torch.optim.LBFGS(
            [weights], max_iter=MAX_FIT_STEPS, history_size=10, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimizer.zero_grad()
            logits = nn.functional.embedding_bag(features, weights, starts, mode="sum")
            errors = nn.functional.cross_entropy(logits, labels, reduction="sum")
            value = errors + weights.square().sum() / (2 * variance)
            value.backward()
            return value.detach()

        optimizer.step(loss)
        optimizer.zero_grad()
        return classifier

    def describe(self) -> dict[str, Any]:
        return {"classes": self.weights.shape[1], "features": self.features.model_dump()}

    def count(self, sentences: Sequence[str]) -> Bags:
        return self.features.count(sentences)

    def forward(self, given: ClassifierInput, posteriors: Tensor) -> Tensor:
        return given.hypotheses.sum(self.weights).log_softmax(dim=-1)
