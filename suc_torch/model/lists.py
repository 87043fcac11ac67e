"""N-best lists from any source, brought to one form."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

from suc_torch.data.utterance import Hypothesis, NBest

MIN_CONFIDENCE = 1e-4
# A list with nothing but an order is scored as if probability fell with this power of the rank.
RANK_EXPONENT = 2.0


class CleanList(NamedTuple):
    """At least one hypothesis, no two with the same normalised text.

    Attributes:
        texts: Normalised.
        originals: As the recogniser wrote them.
        scores: Relative to the best, which changes no decision and keeps them exact in float32.
        is_total: Whether the scores hold another recogniser's LM, or are only acoustic.
    """

    texts: list[str]
    originals: list[str]
    scores: list[float]
    is_total: bool


def clean(nbest: NBest, normalise: Callable[[str], str]) -> CleanList:
    """Of hypotheses that read the same, the best stays. An empty list means silence."""
    nbest = nbest or [Hypothesis("")]
    acoustic = _complete([hypothesis.am_score for hypothesis in nbest])
    scores = acoustic or _total_scores(nbest)
    best: dict[str, int] = {}
    for index, hypothesis in enumerate(nbest):
        text = normalise(hypothesis.text)
        if text not in best or scores[index] > scores[best[text]]:
            best[text] = index
    top = max(scores)
    return CleanList(
        texts=list(best),
        originals=[nbest[index].text for index in best.values()],
        scores=[scores[index] - top for index in best.values()],
        is_total=acoustic is None,
    )


def _total_scores(nbest: NBest) -> list[float]:
    if scores := _complete([hypothesis.score for hypothesis in nbest]):
        return scores
    confidences = _complete([hypothesis.confidence for hypothesis in nbest])
    if confidences and any(confidences):
        # Services rank by more than confidence, so no hypothesis may overtake an earlier one.
        return [math.log(max(each, MIN_CONFIDENCE)) for each in accumulate(confidences, min)]
    return [-RANK_EXPONENT * math.log(rank) for rank in range(1, len(nbest) + 1)]


def _complete(values: list[float | None]) -> list[float] | None:
    given = [value for value in values if value is not None]
    return given if len(given) == len(values) else None
