"""The default classifier: n-gram features and one hidden layer."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from suc_torch.data.bags import TensorBags
from suc_torch.nbest.gathering import PerHypothesis
from suc_torch.nbest.lists import NBestLists
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.fitting import fit_by_adam
from suc_torch.scorers.neural import NeuralClassifier, drop_features
from suc_torch.scorers.text_features import TextFeatures

INITIAL_SCALE = 0.02


class NgramNetwork(NeuralClassifier):
    def __init__(
        self, classes: int, width: int, prompt_features: TextFeatures, features: TextFeatures
    ) -> None:
        super().__init__(classes, width, prompt_features)
        self.features = features
        self.vectors = nn.Parameter(INITIAL_SCALE * torch.randn(len(features), width))

    @classmethod
    def fit(cls, examples: Examples, width: int, **schedule: Any) -> Self:
        network = cls(examples.classes, width, examples.prompt_features, examples.speech_features)
        fit_by_adam(network, examples, **schedule)
        return network

    def count(self, lists: NBestLists) -> PerHypothesis:
        return lists.per_text(self.features.count)

    def embed(self, hypotheses: TensorBags, noise: Tensor | None) -> Tensor:
        return drop_features(hypotheses, noise).sum(self.vectors)
