"""Recognisers' scores, which come in several kinds and on any scale."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple, Self, cast

from suc_torch.data.utterance import Hypothesis, NBest

MIN_CONFIDENCE = 1e-4
# A list with nothing but an order is scored as if probability fell with this power of the rank.
RANK_EXPONENT = 2.0
# Some recognisers write -1e30 for "impossible", whose gradient would overflow.
LOWEST_SCORE = -1e4

# "decoder" is the `score` of the model's own decoder. The others are another recogniser's.
ScoreKind = Literal["decoder", "score", "confidence", "am_score", "order"]
FOREIGN_KINDS: tuple[ScoreKind, ...] = ("score", "confidence", "am_score", "order")
# What a decoder adds to the acoustic score, given a text and its LM score.
TextScore = Callable[[str, float], float]


class ListScores(NamedTuple):
    """Natural logs, one for each hypothesis.

    Attributes:
        totals: What ranks the hypotheses.
        acoustic: log P(X|W), or none where D is not to use it.
        is_tuned: Whether the model has learnt the scale of such totals. If not, it takes them at
            face value.
    """

    totals: list[float]
    acoustic: list[float]
    is_tuned: bool


@dataclass(frozen=True)
class ScoreReader:
    """Keeps what a model learnt about one kind of score from being applied to another.

    Attributes:
        tuned: The kinds that it was trained on.
        any_acoustic: Whether D has weights for another recogniser's `am_score`.
    """

    tuned: tuple[ScoreKind, ...]
    any_acoustic: bool = False

    @classmethod
    def of(cls, lists: Iterable[NBest | None], fixed_scale: bool = False) -> Self:
        """For training on these lists, where None stands for one that is yet to be decoded.

        Args:
            fixed_scale: Whether the recipe itself says what an acoustic score is worth.
        """
        kinds: Counter[ScoreKind] = Counter()
        has_acoustic = False
        for nbest in lists:
            if nbest is None:
                kinds["decoder"] += 1
            elif len(nbest) > 1:
                kinds[next(kind for kind in FOREIGN_KINDS if _totals(nbest, kind))] += 1
                has_acoustic = has_acoustic or nbest[0].am_score is not None
        return cls(tuple(kind for kind, _ in kinds.most_common(1)), has_acoustic and fixed_scale)

    def __call__(self, nbest: NBest, decoder: TextScore | None = None) -> ListScores:
        """`decoder` is the model's own, whose lists `suc decode` also prints."""
        is_own = decoder is not None and _was_scored_by(decoder, nbest[0])
        kinds = ("decoder", "score") if is_own else FOREIGN_KINDS
        acoustic = (
            _complete([each.am_score for each in nbest]) if is_own or self.any_acoustic else []
        )
        for kind in self.tuned:
            # Every list has an order, but scores say more.
            if kind in kinds and kind != "order" and (totals := _totals(nbest, kind)):
                return ListScores(totals, acoustic, True)
        kind, totals = next((k, totals) for k in FOREIGN_KINDS if (totals := _totals(nbest, k)))
        return ListScores(totals, acoustic, kind in self.tuned)


def relative_scores(scores: Sequence[float | None]) -> list[float]:
    """Each less the highest; or none, if any is missing."""
    given = _complete(scores)
    top = max(given, default=0.0)
    lowest = top + LOWEST_SCORE
    return [score - top if score >= lowest else LOWEST_SCORE for score in given]


def _totals(nbest: NBest, kind: ScoreKind) -> list[float]:
    """None at all, if the list lacks that kind."""
    if kind in ("decoder", "score"):
        return _complete([each.score for each in nbest])
    if kind == "confidence":
        confidences = _complete([each.confidence for each in nbest])
        # Services rank by more than confidence, so no hypothesis may overtake an earlier one.
        falling = accumulate(confidences if any(confidences) else [], min)
        return [math.log(max(each, MIN_CONFIDENCE)) for each in falling]
    by_rank = [-RANK_EXPONENT * math.log(rank) for rank in range(1, len(nbest) + 1)]
    if kind == "order":
        return by_rank
    # The order also reflects an LM, so the acoustic scores may only widen its gaps.
    acoustic = _complete([each.am_score for each in nbest])
    gaps = (score - acoustic[0] for score in accumulate(acoustic, min))
    return list(map(min, gaps, by_rank, strict=False))


def _was_scored_by(decoder: TextScore, hypothesis: Hypothesis) -> bool:
    text, score, am_score, lm_score, _ = hypothesis
    if score is None or am_score is None or lm_score is None:
        return False
    return math.isclose(score, am_score + decoder(text, lm_score), abs_tol=1e-3)


def _complete(values: Sequence[float | None]) -> list[float]:
    return [] if None in values else cast(list[float], values)
