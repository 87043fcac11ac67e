"""What the network and the encoder share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from suc_torch.data.bags import TensorBags
from suc_torch.nbest.batch import NOISE_WIDTH, Batch
from suc_torch.nbest.gathering import Column, PerHypothesis
from suc_torch.nbest.lists import NBestLists
from suc_torch.scorers.scorer import Scorer
from suc_torch.scorers.text_features import TextFeatures

LIST_SHARE = 0.5
FEATURE_DROPOUT = 0.5
HIDDEN_DROPOUT = 0.3


class NeuralClassifier(Scorer, ABC):
    """log P(C|W): embeds each hypothesis, adds its list's mean and the prompt, and classifies."""

    weight_prior = (0.4, 0.3)

    def __init__(self, classes: int, width: int, prompt_features: TextFeatures) -> None:
        super().__init__()
        self.prompt_features = prompt_features
        self.prompt_vectors = nn.Parameter(torch.zeros(len(prompt_features), width))
        self.output = nn.Linear(width, classes)

    @abstractmethod
    def count(self, lists: NBestLists) -> PerHypothesis:
        """The bags that `embed` takes."""

    @abstractmethod
    def embed(self, hypotheses: TensorBags, noise: Tensor | None) -> Tensor:
        """Returns: (bags, width)."""

    def encode(self, lists: NBestLists) -> Sequence[Column]:
        return [self.count(lists), lists.per_prompt(self.prompt_features.count)]

    def forward(self, batch: Batch, hypotheses: TensorBags, prompts: TensorBags) -> Tensor:
        hidden = self.embed(hypotheses, batch.noise).unflatten(0, batch.is_padding.shape)
        prompt = drop_features(prompts, batch.noise).sum(self.prompt_vectors)
        common = prompt[:, None].baddbmm(batch.posteriors[:, None], hidden, alpha=LIST_SHARE)
        hidden = common.add(hidden, alpha=1 - LIST_SHARE).relu_()
        if batch.noise is not None:
            kept = batch.noise[:, None, : hidden.shape[-1]] >= HIDDEN_DROPOUT
            hidden = hidden * kept / (1 - HIDDEN_DROPOUT)
        return self.output(hidden).log_softmax(dim=-1)


def drop_features(bags: TensorBags, noise: Tensor | None) -> TensorBags:
    """A feature is dropped from all the hypotheses of a list or from none."""
    if noise is None:
        return bags
    scales = (noise >= FEATURE_DROPOUT) / (1 - FEATURE_DROPOUT)
    lists = bags.owners // max(1, (len(bags.starts) - 1) // max(1, len(noise)))
    kept = scales.flatten()[lists * NOISE_WIDTH + bags.items % NOISE_WIDTH]
    return bags._replace(counts=bags.counts * kept)
