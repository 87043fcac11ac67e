"""Logistic regression on a pretrained embedding of a list's best hypotheses."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from suc_torch.data.bags import Indices
from suc_torch.lm.embedder import SentenceEmbedder, Vectors
from suc_torch.nbest.batch import Batch
from suc_torch.nbest.gathering import Column, PerList
from suc_torch.nbest.lists import NBestLists
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.fitting import fit_by_lbfgs, groups_of_rows
from suc_torch.scorers.scorer import Scorer

# Each hypothesis costs a pass through the network, so only close rivals of the best are embedded.
HYPOTHESES, MIN_BELIEF = 3, 0.4
VARIANCE = 20.0
BALANCE = 0.5
FIT_STEPS = 30


class EmbeddingClassifier(Scorer):
    """Knows that "settle an invoice" is like "pay my bill", which few examples cannot teach.

    Args:
        sharpness: See `NBestLists.beliefs`.
    """

    weight_prior = (1.0, 0.7)
    learns_from_dev = True
    runs_pretrained = True

    def __init__(
        self, classes: int, embedder: SentenceEmbedder, sharpness: float, width: int
    ) -> None:
        super().__init__()
        self.embedder, self.sharpness = embedder, sharpness
        self.weights = nn.Parameter(torch.zeros(width, classes))
        self.biases = nn.Parameter(torch.zeros(classes))

    @classmethod
    def fit(
        cls,
        examples: Examples,
        embedder: SentenceEmbedder,
        sharpness: float,
        names: Sequence[str] = (),
    ) -> Self:
        """`names` are the classes', in words. If they describe them, each is one more example."""
        parts, labels, weights = examples.with_transcripts(BALANCE)
        vectors = np.concatenate([list_vectors(part, embedder, sharpness) for part in parts])
        if names and _describe_their_classes(of_names := embedder(names), vectors, labels):
            vectors = np.concatenate([vectors, of_names])
            labels = np.append(labels, np.arange(len(names)))
            weights = np.append(weights, np.ones(len(names)))
        classifier = cls(examples.classes, embedder, sharpness, vectors.shape[1])
        batches = [
            (
                torch.from_numpy(vectors[rows]),
                torch.from_numpy(labels[rows]),
                torch.tensor(weights[rows]).float(),
            )
            for rows in groups_of_rows(len(labels), examples.classes)
        ]
        fit_by_lbfgs(classifier.logits, batches, classifier.parameters(), VARIANCE, FIT_STEPS)
        return classifier

    def vectors(self, lists: NBestLists) -> Vectors:
        return list_vectors(lists, self.embedder, self.sharpness)

    def encode(self, lists: NBestLists) -> Sequence[Column]:
        return [PerList(self.vectors(lists))]

    def forward(self, batch: Batch, vectors: Tensor) -> Tensor:
        return self.logits(vectors)[:, None]

    def logits(self, vectors: Tensor) -> Tensor:
        return self.biases.addmm(vectors, self.weights)


def list_vectors(lists: NBestLists, embedder: SentenceEmbedder, sharpness: float) -> Vectors:
    """Returns: (lists, width) The mean of the best hypotheses, by belief, as a unit vector."""

    def compute() -> Vectors:
        rows, beliefs = _best_hypotheses(lists, sharpness)
        weighted = embedder(list(embedded_texts(lists, sharpness))) * beliefs[:, None]
        sums = np.add.reduceat(weighted, np.searchsorted(rows, lists.ragged.firsts))
        sums /= np.linalg.norm(sums, axis=1, keepdims=True)
        return sums

    return lists.once((embedder, sharpness), compute)


def embedded_texts(lists: NBestLists, sharpness: float) -> Iterator[str]:
    texts, numbers = lists.texts
    return (texts[number] for number in numbers[_best_hypotheses(lists, sharpness)[0]].tolist())


def class_centres(vectors: Vectors, labels: Indices, classes: int) -> Vectors:
    """Returns: (classes, width) The direction of each one's mean; zeros if it has no vector."""
    sums = torch.zeros(classes, vectors.shape[1])
    sums.index_add_(0, torch.from_numpy(labels), torch.from_numpy(vectors))
    return nn.functional.normalize(sums).numpy()


def _describe_their_classes(names: Vectors, vectors: Vectors, labels: Indices) -> bool:
    """Whether most are nearest to their own. "lost card" helps, but "queue 7" would mislead."""
    nearest = (names @ class_centres(vectors, labels, len(names)).T).argmax(axis=1)
    return bool(np.mean(nearest == np.arange(len(names))) > 0.5)


def _best_hypotheses(lists: NBestLists, sharpness: float) -> tuple[np.ndarray, Vectors]:
    beliefs, ragged = lists.beliefs(sharpness), lists.ragged
    ranks = np.arange(len(beliefs)) - ragged.firsts[ragged.owners]
    rows = np.flatnonzero((ranks < HYPOTHESES) & (beliefs >= MIN_BELIEF))
    return rows, beliefs[rows].astype(np.float32)
