"""The maximum-entropy classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from suc_torch.classifiers.base import Classifier, ClassifierInput
from suc_torch.classifiers.features import TextFeatures
from suc_torch.data.bags import Bags, Counts, TensorBags

MAX_FIT_STEPS = 100
LOGITS_AT_ONCE = 2**24
MAX_DENSE_WEIGHTS = 2**24
CLASSES_OF_A_RARE_NGRAM = 16


class MaxEntClassifier(Classifier):
    """P(C|W) ∝ exp(Σ λ·f(C, W)), where each feature says whether W has an n-gram.

    If a weight for every n-gram and class would be too many, only the `common` n-grams get them
    all. Each rare one gets weights for the few classes that it was most often seen with.

    Attributes:
        weights: (common, classes) λ.
        rare_weights: (rare, CLASSES_OF_A_RARE_NGRAM) λ, for the classes in `rare_classes`, which
            is padded with -1.
        rows: (n-grams,) Each n-gram's row, counting through `weights` and then `rare_weights`.
    """

    rare_classes: Tensor
    rows: Tensor

    def __init__(self, classes: int, features: Any, common: int) -> None:
        super().__init__()
        self.features = TextFeatures.model_validate(features)
        rare = (len(self.features) - common, CLASSES_OF_A_RARE_NGRAM)
        self.weights = nn.Parameter(torch.zeros(common, classes))
        self.rare_weights = nn.Parameter(torch.zeros(rare), requires_grad=rare[0] > 0)
        self.register_buffer("rare_classes", torch.zeros(rare, dtype=torch.int64))
        self.register_buffer("rows", torch.arange(len(self.features)))

    @classmethod
    def fit(
        cls, sentences: Sequence[str], labels: Tensor, classes: int, order: int, variance: float
    ) -> Self:
        """Maximise the likelihood of `labels`, under a Gaussian prior of that `variance`."""
        features = TextFeatures.binary(sentences, order)
        classifier = cls(classes, features, min(len(features), MAX_DENSE_WEIGHTS // classes))
        bags = classifier.count(sentences)
        if len(classifier.rare_weights):
            classifier._find_rare_classes(bags.tensors(), labels)
        groups = torch.arange(len(labels)).split(max(1, LOGITS_AT_ONCE // classes))
        batches = [(bags.take(rows.numpy()).tensors(), labels[rows]) for rows in groups]
        parameters = [each for each in classifier.parameters() if each.requires_grad]
        optimizer = torch.optim.LBFGS(
            parameters, max_iter=MAX_FIT_STEPS, history_size=10, line_search_fn="strong_wolfe"
        )

        def descend(loss: Tensor) -> float:
            loss.backward()
            return loss.item()

        def total_loss() -> float:
            optimizer.zero_grad()
            prior = sum(descend(each.square().sum() / (2 * variance)) for each in parameters)
            return prior + sum(
                descend(nn.functional.cross_entropy(classifier.logits(x), y, reduction="sum"))
                for x, y in batches
            )

        optimizer.step(total_loss)
        optimizer.zero_grad()
        return classifier

    def describe(self) -> dict[str, Any]:
        common, classes = self.weights.shape
        return {"classes": classes, "features": self.features.model_dump(), "common": common}

    def count(self, sentences: Sequence[str]) -> Bags:
        return self.features.count(sentences)

    def forward(self, given: ClassifierInput, posteriors: Tensor) -> Tensor:
        return self.logits(given.hypotheses).log_softmax(dim=-1).unflatten(0, posteriors.shape)

    def logits(self, bags: TensorBags) -> Tensor:
        """Returns: (bags, classes)."""
        if not len(self.rare_weights):
            return bags.sum(self.weights)
        rows, (common, classes) = self.rows[bags.items], self.weights.shape
        is_rare, rare = rows >= common, (rows - common).clamp(min=0)
        logits = TensorBags(bags.starts, rows * ~is_rare, bags.counts * ~is_rare).sum(self.weights)
        seen = self.rare_classes[rare]
        cells = bags.owners[:, None] * classes + seen.clamp(min=0)
        counts = (bags.counts * is_rare)[:, None] * (seen >= 0)
        values = self.rare_weights.index_select(0, rare) * counts
        return logits.flatten().index_add(0, cells.flatten(), values.flatten()).view_as(logits)

    @torch.no_grad()
    def scores(self, bags: Bags) -> Counts:
        """`logits`, outside autograd."""
        return self.logits(bags.tensors().to(self.weights.device)).numpy(force=True)

    def _find_rare_classes(self, bags: TensorBags, labels: Tensor) -> None:
        common, classes = self.weights.shape
        self.rows = bags.items.bincount().argsort(descending=True, stable=True).argsort()
        rare = self.rows[bags.items] - common
        pairs, counts = np.unique(
            (rare * classes + labels[bags.owners])[rare >= 0], return_counts=True
        )
        ngrams, seen = np.divmod(pairs[np.lexsort((-counts, pairs // classes))], classes)
        _, firsts, sizes = np.unique(ngrams, return_index=True, return_counts=True)
        slots, sizes = np.arange(CLASSES_OF_A_RARE_NGRAM), sizes[:, None]
        found = np.where(slots < sizes, seen[firsts[:, None] + slots % sizes], -1)
        self.rare_classes = torch.from_numpy(found)
