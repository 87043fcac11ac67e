"""The maximum-entropy classifier."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from suc_torch.data.bags import Bags, Counts, TensorBags
from suc_torch.nbest.batch import Batch
from suc_torch.nbest.gathering import Column
from suc_torch.nbest.lists import NBestList, NBestLists
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.fitting import fit_by_lbfgs, groups_of_rows
from suc_torch.scorers.scorer import Scorer
from suc_torch.scorers.text_features import TextFeatures, ngram_leads

MAX_FIT_STEPS = 100
MAX_DENSE_WEIGHTS = 2**24
CLASSES_OF_A_RARE_NGRAM = 16


class MaxEntClassifier(Scorer):
    """log P(C|W), where P(C|W) ∝ exp(Σ λ·f(C, W)) and each f says whether W has an n-gram.

    If a weight for every n-gram and class would be too many, only the `common` n-grams get them
    all. Each rare one gets weights for the few classes that it was most often seen with.

    Attributes:
        weights: (common, classes) λ.
        rare_weights: (rare, CLASSES_OF_A_RARE_NGRAM) λ, for the classes in `rare_classes`, which
            is padded with -1.
        rows: (n-grams,) Each n-gram's row, counting through `weights` and then `rare_weights`.
    """

    weight_prior = (0.4, 0.3)
    rare_classes: Tensor
    rows: Tensor

    def __init__(self, classes: int, features: TextFeatures, common: int) -> None:
        super().__init__()
        self.features = features
        rare = (len(self.features) - common, CLASSES_OF_A_RARE_NGRAM)
        self.weights = nn.Parameter(torch.zeros(common, classes))
        self.rare_weights = nn.Parameter(torch.zeros(rare), requires_grad=rare[0] > 0)
        self.register_buffer("rare_classes", torch.zeros(rare, dtype=torch.int64))
        self.register_buffer("rows", torch.arange(len(self.features)))

    @classmethod
    def fit(cls, examples: Examples, order: int, variance: float) -> Self:
        """To the transcripts, or the 1-best where there is none, under a Gaussian prior."""
        pairs = zip(examples.transcripts, examples.lists, strict=True)
        sentences = [text or nbest.texts[0] for text, nbest in pairs]
        features, classes = TextFeatures.binary(sentences, order), examples.classes
        classifier = cls(classes, features, min(len(features), MAX_DENSE_WEIGHTS // classes))
        bags, labels = features.count(sentences), torch.from_numpy(examples.labels)
        if len(classifier.rare_weights):
            classifier._find_rare_classes(bags.tensors(), labels)
        batches = [
            (bags.take(rows).tensors(), labels[rows], torch.ones(len(rows)))
            for rows in groups_of_rows(len(labels), classes)
        ]
        fit_by_lbfgs(classifier.logits, batches, classifier.parameters(), variance, MAX_FIT_STEPS)
        return classifier

    def encode(self, lists: NBestLists) -> Sequence[Column]:
        return [lists.per_text(self.features.count)]

    def forward(self, batch: Batch, ngrams: TensorBags) -> Tensor:
        return self.logits(ngrams).log_softmax(dim=-1).unflatten(0, batch.is_padding.shape)

    def ngram_leads(self, nbest: NBestList, text: str, winner: int, rival: int) -> dict[str, float]:
        row, names = self.features.count([text]), self.features.names([])
        return ngram_leads(row, names, self.scores, winner, rival)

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
