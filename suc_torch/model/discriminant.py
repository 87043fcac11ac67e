"""The discriminant D(C, W; X), and the decision rule."""

from collections.abc import Sequence
from itertools import chain
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from suc_torch.classifiers.maxent import MaxEntClassifier
from suc_torch.lm.ngram import NgramLM
from suc_torch.model.batch import Batch, EncodedLists
from suc_torch.model.lists import CleanList

TERMS = ("lm", "initial_lm", "recogniser", "words", "unknown_letters")

DecisionRule = Literal["max", "sum"]


def initial_weights(lm_scale: float, word_score: float = 0.0, spelling_cost: float = 0.0) -> Tensor:
    """The weight of each of TERMS, for lists with acoustic scores and for lists with totals.

    The first row is the paper's `log P(W) + log P(X|W) / L`, and the decoder's other two terms.
    A total already holds an LM, so the second adds only what training changes in ours.
    """
    acoustic = [1.0, 0.0, 1 / lm_scale, word_score / lm_scale, -spelling_cost]
    return torch.tensor([acoustic, [1.0, -1.0, 1.0, 0.0, 0.0]])


class Discriminant(nn.Module):
    """D(C, W; X) = log P(C|W) + a weighted sum of the hypothesis's TERMS.

    Attributes:
        weights: (2, terms) See `initial_weights`.
    """

    initial_log_probs: Tensor
    initial_backoffs: Tensor

    def __init__(self, lm: NgramLM, classifier: MaxEntClassifier, weights: Tensor) -> None:
        super().__init__()
        self.lm = lm
        self.classifier = classifier
        self.weights = nn.Parameter(weights)
        self.register_buffer("initial_log_probs", lm.log_probs.detach().clone())
        self.register_buffer("initial_backoffs", lm.backoffs.detach().clone())

    @property
    def device(self) -> torch.device:
        return self.weights.device

    def encode(self, lists: Sequence[CleanList]) -> EncodedLists:
        numbers: dict[str, int] = {}
        every_text = chain.from_iterable(each.texts for each in lists)
        bag_numbers = np.array([numbers.setdefault(text, len(numbers)) for text in every_text])
        texts = list(numbers)
        ngrams, contexts = self.lm.count(texts)
        initial_lm = ngrams.sum(self.initial_log_probs) + contexts.sum(self.initial_backoffs)
        constants = [
            initial_lm[bag_numbers],
            list(chain.from_iterable(each.scores for each in lists)),
            np.array([text.count(" ") + bool(text) for text in texts])[bag_numbers],
            self.lm.unknown_letters(texts)[bag_numbers],
        ]
        return EncodedLists(
            starts=np.cumsum([0, *(len(each.texts) for each in lists)]),
            bag_numbers=bag_numbers,
            ngrams=ngrams,
            contexts=contexts,
            features=self.classifier.count(texts),
            constants=np.array(constants, np.float32).T,
            is_total=np.array([each.is_total for each in lists], np.int64),
        )

    def forward(self, batch: Batch) -> Tensor:
        """Returns: (lists, hypotheses, classes) D, which is -inf where a list is padded."""
        lm = self.lm(batch.ngrams, batch.contexts)
        terms = torch.cat([lm[..., None], batch.constants], dim=-1)
        evidence = (terms * self.weights[batch.is_total, None]).sum(dim=-1)
        evidence = evidence.masked_fill(~batch.mask, -torch.inf)
        return self.classifier(batch.features) + evidence[..., None]


def class_scores(discriminants: Tensor, rule: DecisionRule) -> Tensor:
    """Each class's best hypothesis, as in the paper, or the sum over its hypotheses.

    Args:
        discriminants: (lists, hypotheses, classes)

    Returns:
        (lists, classes) The decision is the class with the highest score.
    """
    return discriminants.amax(dim=1) if rule == "max" else discriminants.logsumexp(dim=1)
