"""Recognised utterances from any source, brought to one form."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.utterance import Hypothesis, NBest, Utterance
from suc_torch.lm.trie import Indices

MIN_CONFIDENCE = 1e-4
# A list with nothing but an order is scored as if probability fell with this power of the rank.
RANK_EXPONENT = 2.0
# Some recognisers write -1e30 for "impossible", whose gradient would overflow.
LOWEST_SCORE = -1e4


class CleanList(NamedTuple):
    """At least one hypothesis, no two with the same normalised text.

    Scores are relative to the best, which changes no decision and keeps them exact in float32.

    Attributes:
        texts: Normalised.
        originals: As the recogniser wrote them.
        totals: The scores that the recogniser ranked them by.
        acoustic: Their acoustic scores, or none unless the recogniser gives them all.
        prompt: The normalised `context`.
        states: See `Utterance`, as for `has_letters`.
    """

    texts: list[str]
    originals: list[str]
    totals: list[float]
    acoustic: list[float]
    prompt: str
    states: NDArray[np.float32] | None
    has_letters: bool | None = None


def clean(
    utterance: Utterance, normalise: Callable[[str], str], limit: int | None = None
) -> CleanList:
    """Take the best `limit` readings of the utterance's `nbest`. An empty list means silence."""
    nbest = utterance.nbest or [Hypothesis("")]
    totals = total_scores(nbest)
    best: dict[str, int] = {}
    for index in sorted(range(len(nbest)), key=totals.__getitem__, reverse=True):
        best.setdefault(normalise(nbest[index].text), index)
        if len(best) == limit:
            break
    kept = best.values()
    return CleanList(
        texts=list(best),
        originals=[nbest[index].text for index in kept],
        totals=relative_scores([totals[index] for index in kept]),
        acoustic=relative_scores([nbest[index].am_score for index in kept]),
        prompt=normalise(utterance.context) if utterance.context else "",
        states=utterance.states,
        has_letters=utterance.has_letters,
    )


def distinct_texts(lists: Sequence[CleanList]) -> tuple[list[str], Indices, Indices]:
    """The texts without repeats; the one that each hypothesis has; and where each list starts."""
    numbers: dict[str, int] = {}
    every_text = chain.from_iterable(each.texts for each in lists)
    chosen = np.array([numbers.setdefault(text, len(numbers)) for text in every_text], np.int64)
    return list(numbers), chosen, np.cumsum([0, *(len(each.texts) for each in lists)])


def total_scores(nbest: NBest) -> list[float]:
    if scores := _complete([hypothesis.score for hypothesis in nbest]):
        return scores
    confidences = _complete([hypothesis.confidence for hypothesis in nbest])
    if confidences and any(confidences):
        # Services rank by more than confidence, so no hypothesis may overtake an earlier one.
        return [math.log(max(each, MIN_CONFIDENCE)) for each in accumulate(confidences, min)]
    return [-RANK_EXPONENT * math.log(rank) for rank in range(1, len(nbest) + 1)]


def relative_scores(scores: Sequence[float | None]) -> list[float]:
    """Each less the highest; or none, if any is missing."""
    given = _complete(scores)
    top = max(given, default=0.0)
    return [max(score - top, LOWEST_SCORE) for score in given]


def _complete(values: Sequence[float | None]) -> list[float]:
    return [] if None in values else cast(list[float], values)
