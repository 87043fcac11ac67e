"""The discriminant D(C, W; X), and the decision rule."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from suc_torch.classifiers.base import Classifier
from suc_torch.data.sentences import Sentences
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.whole_sentence.features import SentenceFeatures
from suc_torch.model.batch import Batch, EncodedLists
from suc_torch.model.lists import CleanList, CleanLists

# log P(W) is split in two: the LM that training began with, and what training has changed.
TERMS = ("lm_change", "initial_lm", "unknown_letters", "words", "recogniser")
FACE_VALUE_WEIGHTS = [1.0, 0.0, 0.0, 0.0, 1.0]

DecisionRule = Literal["max", "sum"]


def initial_weights(
    lm_scale: float, word_score: float = 0.0, sharpness: float = 1.0, spelling_cost: float = 0.0
) -> Tensor:
    """The weight of each of TERMS, with a row for each `weight_row`.

    The first row is the paper's `log P(W) + log P(X|W) / L`, and the decoder's other two terms.
    A total already holds an LM, so the others add only what training changes in ours.
    """
    acoustic = [1.0, 1.0, -spelling_cost, word_score / lm_scale, 1 / lm_scale]
    return torch.tensor([acoustic, [1.0, 0.0, 0.0, 0.0, sharpness], FACE_VALUE_WEIGHTS])


def weight_row(each: CleanList) -> int:
    """0 for acoustic scores, 1 for totals of the kind that training had, and 2 for other totals."""
    if each.acoustic:
        return 0
    return 1 if each.is_tuned else 2


def lm_terms(lm: NgramLM, texts: Sequence[str]) -> NDArray[np.float64]:
    """Returns: (texts, 2) `initial_lm` and `unknown_letters`, if training began with this LM."""
    texts = Sentences.of(texts)
    return np.stack([lm.score(texts), lm.unknown_letters(texts)], axis=1)


class Discriminant(nn.Module):
    """D(C, W; X) = log P(C|W) + a weighted sum of the hypothesis's TERMS and sentence features.

    Attributes:
        weights: (3, terms) See `initial_weights`.
        feature_weights: (features,) For features that are divided by `feature_spreads`.
    """

    initial_log_probs: Tensor
    initial_backoffs: Tensor
    feature_spreads: Tensor

    def __init__(
        self,
        lm: NgramLM,
        classifier: Classifier,
        weights: Tensor,
        features: SentenceFeatures | None = None,
    ) -> None:
        super().__init__()
        self.lm = lm
        self.classifier = classifier
        self.weights = nn.Parameter(weights)
        self.register_buffer("initial_log_probs", lm.log_probs.detach().clone())
        self.register_buffer("initial_backoffs", lm.backoffs.detach().clone())
        self.features = features or SentenceFeatures({})
        count = len(self.features.names)
        self.feature_weights = nn.Parameter(torch.zeros(count), requires_grad=count > 0)
        self.register_buffer("feature_spreads", torch.ones(count))

    @property
    def device(self) -> torch.device:
        return self.weights.device

    @torch.no_grad()
    def lm_change(self) -> Tensor:
        """Returns: (2, nodes) What training has added to the log-probabilities and back-offs."""
        initial = torch.stack([self.initial_log_probs, self.initial_backoffs])
        return torch.stack([self.lm.log_probs, self.lm.backoffs]) - initial

    def standardise_features(self, lists: Sequence[CleanList]) -> None:
        """Scale the sentence features, so that one step size suits them all."""
        lists = CleanLists.of(lists)
        if self.features.names:
            spreads = list(map(lists.ragged.spread, self._measure(lists).T))
            self.feature_spreads.copy_(torch.tensor(spreads))

    def encode(self, lists: Sequence[CleanList]) -> EncodedLists:
        """Count the n-grams of each hypothesis."""
        lists = CleanLists.of(lists)
        (texts, chosen), (prompts, prompt_numbers) = lists.texts, lists.prompts
        ngrams, contexts = self.lm.count(texts)
        initial_lm = ngrams.sum(self._initial_arrays[0]) + contexts.sum(self._initial_arrays[1])
        starts = texts.words.starts
        of_texts = [
            -initial_lm,
            initial_lm,
            self.lm.unknown_letters(texts),
            starts[1:] - starts[:-1],
        ]
        constants = np.empty((len(chosen), len(TERMS) + len(self.features.names)), np.float32)
        constants[:, :4] = np.array(of_texts).T[chosen]
        constants[:, 4] = list(chain.from_iterable(each.acoustic or each.totals for each in lists))
        if held_out := [each.lm_terms for each in lists if each.lm_terms is not None]:
            constants[:, 1:3] = np.concatenate(held_out)
        if self.features.names:
            constants[:, len(TERMS) :] = self._measure(lists)
        return EncodedLists(
            ragged=lists.ragged,
            bag_numbers=chosen,
            ngrams=ngrams,
            contexts=contexts,
            features=self.classifier.count(texts),
            prompt_numbers=prompt_numbers,
            prompts=self.classifier.count_prompts(prompts),
            constants=constants,
            weight_rows=np.array(list(map(weight_row, lists)), np.int64),
        )

    def forward(self, batch: Batch) -> Tensor:
        """Returns: (lists, hypotheses, classes) D, which is -inf where a list is padded."""
        weights: Tensor = self.weights
        terms = batch.constants.to(weights.dtype, copy=True)
        terms[..., 0] += self.lm(batch.ngrams, batch.contexts).view_as(batch.is_padding)
        if self.features.names:
            features = self.feature_weights / self.feature_spreads
            weights = torch.cat([weights, features.expand(len(weights), -1)], dim=1)
        evidence = (terms * weights.index_select(0, batch.weight_rows)[:, None]).sum(dim=-1)
        evidence = evidence.masked_fill(batch.is_padding, -torch.inf)
        return self.classifier(batch.given, evidence.softmax(dim=1)) + evidence[..., None]

    @cached_property
    def _initial_arrays(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Fetched from the device once."""
        return self.initial_log_probs.numpy(force=True), self.initial_backoffs.numpy(force=True)

    def _measure(self, lists: CleanLists) -> NDArray[np.float32]:
        """Returns: (hypotheses, features), each less that of its list's first hypothesis."""
        values = self.features(
            [text for each in lists for text in each.texts],
            [text for each in lists for text in each.originals],
        )
        return values - values[lists.ragged.firsts][lists.ragged.owners]


def class_scores(discriminants: Tensor, rule: DecisionRule) -> Tensor:
    """Each class's best hypothesis, as in the paper, or the sum over its hypotheses.

    Args:
        discriminants: (lists, hypotheses, classes)

    Returns:
        (lists, classes) The decision is the class with the highest score.
    """
    return discriminants.amax(dim=1) if rule == "max" else discriminants.logsumexp(dim=1)


def pair_positions(discriminants: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Give each list's label its best hypothesis, then keep taking the best pair of those left.

    Args:
        discriminants: (lists, hypotheses, classes), with -inf where a list is padded.
        labels: (lists,)

    Returns:
        Each pair's `hypothesis × classes + class`, and whether the list had one left to give;
        both (lists, pairs).
    """
    _, hypotheses, classes = discriminants.shape
    rows = torch.arange(len(labels), device=labels.device)
    left = discriminants.detach().clone()
    hypothesis, label = left[rows, :, labels].argmax(dim=1), labels
    chosen, found = [hypothesis * classes + label], [torch.ones_like(labels, dtype=torch.bool)]
    taken = left.new_full((), -torch.inf)  # A plain number would make a GPU wait for its copy.
    for _ in range(min(hypotheses, classes) - 1):
        left[rows, hypothesis] = taken
        left[rows, :, label] = taken
        best, position = left.flatten(1).max(dim=1)
        hypothesis, label = position // classes, position % classes
        chosen.append(position)
        found.append(best > -torch.inf)
    return torch.stack(chosen, dim=1), torch.stack(found, dim=1)
