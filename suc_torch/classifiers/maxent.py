"""The maximum-entropy classifier."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from suc_torch.data.bags import Bags, PaddedBags
from suc_torch.lm.trie import ABSENT, NgramTrie

MAX_FIT_STEPS = 100


class MaxEntClassifier(nn.Module):
    """P(C|W) ∝ exp(Σ λ·f(C, W)), where each feature says whether W has an n-gram.

    Every sentence has the 1-gram `<s>`, whose weights are therefore the class biases.

    Attributes:
        weights: (n-grams, classes) λ.
    """

    def __init__(self, trie: NgramTrie, classes: int) -> None:
        super().__init__()
        self.trie = trie
        self.weights = nn.Parameter(torch.zeros(len(trie), classes))

    @classmethod
    def fit(
        cls, sentences: Sequence[str], labels: Tensor, classes: int, order: int, variance: float
    ) -> Self:
        """Maximise the likelihood of `labels`, under a Gaussian prior of that `variance`."""
        classifier = cls(NgramTrie.from_sentences(sentences, order), classes)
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

    def count(self, sentences: Sequence[str]) -> Bags:
        """The features of each sentence, to pad for `forward`."""
        nodes, sentence, _ = self.trie.match(sentences)
        listed = nodes != ABSENT
        bags = Bags.collect(sentence[listed.nonzero()[1]], nodes[listed], len(sentences))
        return bags._replace(counts=np.ones_like(bags.counts))

    def forward(self, features: PaddedBags) -> Tensor:
        """log P(C|W): bags shaped (..., items) give (..., classes)."""
        return features.sum(self.weights).log_softmax(dim=-1)
