"""A linear SVM on the features of a whole list."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from suc_torch.compiled import compiled
from suc_torch.data.bags import Bags, Counts, Indices, Items, Starts
from suc_torch.nbest.batch import Batch
from suc_torch.nbest.gathering import Column, PerList
from suc_torch.nbest.lists import NBestList, NBestLists
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.scorer import Scorer
from suc_torch.scorers.text_features import CONTEXT, TextFeatures, ngram_leads

# These did well, by cross-validation, on every corpus tried.
COST = 6.0
BALANCE = 0.75
PROMPT_WEIGHT = 0.85
MIN_BELIEF = 1e-9
LISTS_AT_ONCE = 8192


class ListSVM(Scorer):
    """Its weights stay as fitted, so its scores are worked out once for a list, in `encode`.

    Args:
        sharpness: See `NBestLists.beliefs`.
        size: How many weights its sparse table holds.
    """

    weight_prior = (2.0, 2.0)
    learns_from_dev = True

    def __init__(
        self, classes: int, speech: TextFeatures, prompt: TextFeatures, sharpness: float, size: int
    ) -> None:
        super().__init__()
        self.classes, self.speech, self.prompt, self.sharpness = classes, speech, prompt, sharpness
        starts = torch.zeros(len(speech) + len(prompt) + 1, dtype=torch.int64)
        table = starts, torch.zeros(size, dtype=torch.int32), torch.zeros(size)
        self.table = nn.ParameterList(nn.Parameter(each, requires_grad=False) for each in table)

    @classmethod
    def fit(cls, examples: Examples, sharpness: float) -> Self:
        from suc_torch.scorers.svm_solver import fit_svm  # SciPy is slow to import.

        speech, prompt = examples.speech_features, examples.prompt_features
        parts, labels, weights = examples.with_transcripts(BALANCE)
        rows = Bags.join([list_features(part, speech, prompt, sharpness) for part in parts])
        table = fit_svm(rows, labels, COST * weights, len(speech) + len(prompt), examples.classes)
        svm = cls(examples.classes, speech, prompt, sharpness, len(table.items))
        for parameter, values in zip(svm.table, table, strict=True):
            parameter.copy_(torch.from_numpy(values))
        return svm

    def encode(self, lists: NBestLists) -> Sequence[Column]:
        rows = list_features(lists, self.speech, self.prompt, self.sharpness)
        return [PerList(self._classify(rows))]

    def forward(self, batch: Batch, scores: Tensor) -> Tensor:
        return scores[:, None]

    def ngram_leads(self, nbest: NBestList, text: str, winner: int, rival: int) -> dict[str, float]:
        row = list_features(NBestLists([nbest]), self.speech, self.prompt, self.sharpness)
        names = self.speech.names(word for each in nbest.texts for word in each.split())
        names += [CONTEXT + name for name in self.prompt.names([])]
        return ngram_leads(row, names, self._classify, winner, rival)

    def _classify(self, rows: Bags) -> Counts:
        return rows.times(self._weights, self.classes)

    @cached_property
    def _weights(self) -> Bags:
        """A bag for each feature, of classes and their weights. Fetched from the device once."""
        weights = Bags(*(each.numpy(force=True) for each in self.table))
        weights.check(len(self.speech) + len(self.prompt), self.classes)
        return weights


def list_features(
    lists: NBestLists, speech: TextFeatures, prompt: TextFeatures, sharpness: float
) -> Bags:
    """Each feature's value, times the square root of the probability that it was said."""
    if len(lists) > LISTS_AT_ONCE:  # The hypotheses' features take far more room than these.
        parts = (lists[at : at + LISTS_AT_ONCE] for at in range(0, len(lists), LISTS_AT_ONCE))
        return Bags.join(
            [list_features(NBestLists(each), speech, prompt, sharpness) for each in parts]
        )
    (said, chosen), (prompts, numbers) = (
        lists.per_text(speech.count),
        lists.per_prompt(prompt.count),
    )
    beliefs = lists.beliefs(sharpness).clip(MIN_BELIEF)
    return Bags(
        *_pool(*said, lists.ragged.starts, chosen, beliefs, len(speech), *prompts.take(numbers))
    )


@compiled
def _pool(
    starts: Starts,
    items: Items,
    counts: Counts,
    lists: Starts,
    chosen: Indices,
    beliefs: NDArray[np.float64],
    width: int,
    prompt_starts: Starts,
    prompt_items: Items,
    prompt_counts: Counts,
) -> tuple[Starts, Items, Counts]:
    """Hypothesis h has the bag `chosen[h]`. The prompt's features follow the `width` of speech."""
    most = len(prompt_items) + 1
    for bag in chosen:
        most += starts[bag + 1] - starts[bag]
    rows, columns, values = (
        np.zeros_like(lists),
        np.empty(most, np.int32),
        np.empty(most, np.float32),
    )
    sums = np.zeros((width, 2), np.float32)  # Of belief × value, and of belief.
    for row in range(len(lists) - 1):
        end, total = rows[row], beliefs[lists[row] : lists[row + 1]].sum()
        for hypothesis in range(lists[row], lists[row + 1]):
            belief, bag = np.float32(beliefs[hypothesis] / total), chosen[hypothesis]
            for at in range(starts[bag], starts[bag + 1]):
                columns[end] = item = items[at]
                end += sums[item, 1] == 0
                sums[item, 0] += belief * counts[at]
                sums[item, 1] += belief
        for at in range(rows[row], end):
            item = columns[at]
            values[at] = sums[item, 0] / np.sqrt(sums[item, 1])
            sums[item, 0] = sums[item, 1] = 0
        for at in range(prompt_starts[row], prompt_starts[row + 1]):
            columns[end], values[end] = width + prompt_items[at], PROMPT_WEIGHT * prompt_counts[at]
            end += 1
        rows[row + 1] = end
    return rows, columns[: rows[-1]], values[: rows[-1]]
