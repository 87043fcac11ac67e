"""What every classifier does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from suc_torch.classifiers.features import TextFeatures
from suc_torch.data.bags import Bags, TensorBags
from suc_torch.devices import moved

# Dropout draws its masks from the batch, a row for each list, so that a list gets the same mask on
# any device and in any share of a batch.
NOISE_WIDTH = 1021


class ClassifierInput(NamedTuple):
    """B lists, padded to N hypotheses.

    Attributes:
        hypotheses: B × N bags from `Classifier.count`.
        prompts: B bags from `Classifier.count_prompts`.
        noise: (B, NOISE_WIDTH) Uniform random numbers in training; otherwise None.
    """

    hypotheses: TensorBags
    prompts: TensorBags
    noise: Tensor | None = None

    def to(self, device: torch.device) -> Self:
        noise = None if self.noise is None else moved(self.noise, device)
        return type(self)(self.hypotheses.to(device), self.prompts.to(device), noise)


class Classifier(nn.Module, ABC):
    """Gives log P(C|W) for each hypothesis W of a list. It is built from JSON values alone."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The constructor's arguments."""

    @abstractmethod
    def count(self, sentences: Sequence[str]) -> Bags:
        """The input for each normalised sentence."""

    def count_prompts(self, prompts: Sequence[str]) -> Bags:
        """The input for each utterance's `context`."""
        return Bags.in_order([()] * len(prompts))

    def parameter_groups(self, step: float) -> list[dict[str, Any]]:
        """For an optimiser, given the recipe's step size."""
        return [{"params": list(self.parameters()), "lr": step}]

    @abstractmethod
    def forward(self, given: ClassifierInput, posteriors: Tensor) -> Tensor:
        """Returns (B, N, classes), given the recogniser's (B, N) belief in each hypothesis."""


class NeuralClassifier(Classifier):
    """Embeds each hypothesis, adds the rest of its list and the prompt, and classifies that."""

    LIST_SHARE = 0.5
    FEATURE_DROPOUT = 0.5
    HIDDEN_DROPOUT = 0.3

    def __init__(self, classes: int, width: int, prompt_features: Any) -> None:
        super().__init__()
        self.prompt_features = TextFeatures.model_validate(prompt_features)
        self.prompt_vectors = nn.Parameter(torch.zeros(len(self.prompt_features), width))
        self.output = nn.Linear(width, classes)

    @abstractmethod
    def embed(self, hypotheses: TensorBags, noise: Tensor | None) -> Tensor:
        """Returns: (bags, width)."""

    def describe(self) -> dict[str, Any]:
        return {
            "classes": self.output.out_features,
            "width": self.output.in_features,
            "prompt_features": self.prompt_features.model_dump(),
        }

    def count_prompts(self, prompts: Sequence[str]) -> Bags:
        return self.prompt_features.count(prompts)

    def forward(self, given: ClassifierInput, posteriors: Tensor) -> Tensor:
        hidden = self.embed(given.hypotheses, given.noise).unflatten(0, posteriors.shape)
        prompt = self.drop_features(given.prompts, given.noise).sum(self.prompt_vectors)
        common = prompt[:, None].baddbmm(posteriors[:, None], hidden, alpha=self.LIST_SHARE)
        hidden = common.add(hidden, alpha=1 - self.LIST_SHARE).relu_()
        if given.noise is not None:
            kept = given.noise[:, None, : hidden.shape[-1]] >= self.HIDDEN_DROPOUT
            hidden = hidden * kept / (1 - self.HIDDEN_DROPOUT)
        return self.output(hidden).log_softmax(dim=-1)

    def drop_features(self, bags: TensorBags, noise: Tensor | None) -> TensorBags:
        """A feature is dropped from all the hypotheses of a list or from none."""
        if noise is None:
            return bags
        scales = (noise >= self.FEATURE_DROPOUT) / (1 - self.FEATURE_DROPOUT)
        lists = bags.owners // max(1, (len(bags.starts) - 1) // max(1, len(noise)))
        kept = scales.flatten()[lists * NOISE_WIDTH + bags.items % NOISE_WIDTH]
        return bags._replace(counts=bags.counts * kept)
