"""The default classifier: n-gram features and one hidden layer."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from suc_torch.classifiers.base import NeuralClassifier
from suc_torch.classifiers.features import TextFeatures
from suc_torch.data.bags import Bags, TensorBags

INITIAL_SCALE = 0.02


class NgramNetwork(NeuralClassifier):
    def __init__(self, classes: int, width: int, prompt_features: Any, features: Any) -> None:
        super().__init__(classes, width, prompt_features)
        self.features = TextFeatures.model_validate(features)
        self.vectors = nn.Parameter(INITIAL_SCALE * torch.randn(len(self.features), width))

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"features": self.features.model_dump()}

    def count(self, sentences: Sequence[str]) -> Bags:
        return self.features.count(sentences)

    def embed(self, hypotheses: TensorBags, noise: Tensor | None) -> Tensor:
        return self.drop_features(hypotheses, noise).sum(self.vectors)
