"""Linear classifiers of a whole utterance, whose opinions are fused with the discriminant's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from suc_torch.classifiers.features import TextFeatures
from suc_torch.classifiers.linear import LinearClassifier
from suc_torch.compiled import compiled
from suc_torch.data.bags import Bags, Counts, Items, Starts
from suc_torch.lm.trie import Indices
from suc_torch.model.lists import CleanList, CleanLists

PROMPT_WEIGHT = 0.85
MIN_POSTERIOR = 1e-9
LISTS_AT_ONCE = 8192

Scores = NDArray[np.float32]


class ListFeatures(BaseModel):
    """The features of all a list's hypotheses together, and those of its prompt.

    Attributes:
        sharpness: A hypothesis's probability is proportional to exp(sharpness × its score), if
            that is of the kind that training had.
    """

    speech: TextFeatures
    prompt: TextFeatures
    sharpness: float

    def __len__(self) -> int:
        return len(self.speech) + len(self.prompt)

    def at(self, sharpness: float) -> Self:
        return self.model_copy(update={"sharpness": sharpness})

    def __call__(self, lists: Sequence[CleanList]) -> Bags:
        """Each feature's value, times the square root of the probability that it was said."""
        if len(lists) > LISTS_AT_ONCE:  # The hypotheses' features take far more room than these.
            starts = range(0, len(lists), LISTS_AT_ONCE)
            return Bags.join([self(lists[start : start + LISTS_AT_ONCE]) for start in starts])
        lists = CleanLists.of(lists)
        (texts, chosen), (prompts, prompt_numbers) = lists.texts, lists.prompts
        sharpness = np.array([self.sharpness if each.is_tuned else 1.0 for each in lists])
        beliefs = np.exp(sharpness.repeat(lists.ragged.sizes) * lists.totals).clip(MIN_POSTERIOR)
        speech, context = self.speech.count(texts), self.prompt.count(prompts).take(prompt_numbers)
        return Bags(
            *_pool(*speech, lists.ragged.starts, chosen, beliefs, len(self.speech), *context)
        )


@dataclass
class ListExpert:
    features: ListFeatures
    classifier: LinearClassifier

    def __call__(self, lists: Sequence[CleanList]) -> Scores:
        return self.classifier(self.features(lists))


@dataclass
class AcousticExpert:
    """Classifies the acoustic model's pooled states, which hold what the words may have missed.

    Attributes:
        weights: (state size + 1, classes), with the biases last. A class that it has no say on
            has a column of zeros.
    """

    weights: Scores

    def __call__(self, lists: Sequence[CleanList]) -> Scores:
        """A score of 0 is no opinion, as on an utterance that came without a recording."""
        scores = np.zeros((len(lists), self.weights.shape[1]), np.float32)
        heard = {index: each.states for index, each in enumerate(lists) if each.states is not None}
        if heard:
            scores[list(heard)] = (
                np.stack(list(heard.values())) @ self.weights[:-1] + self.weights[-1]
            )
        return scores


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
