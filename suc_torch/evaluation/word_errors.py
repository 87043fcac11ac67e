"""Counting word errors, and judging a rescoring model by them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from suc_torch.data.utterance import NBest, Utterance, or_silence
from suc_torch.evaluation.significance import bootstrap_p_value
from suc_torch.model.rescorer import Rescorer, hypotheses_of
from suc_torch.nbest.ragged import Ragged

Normalise = Callable[[str], str]
Errors = NDArray[np.float64]


def percent(count: float, total: float) -> float | None:
    return float(100 * count / total) if total else None


def word_errors(reference: list[str], nbest: NBest, normalise: Normalise) -> Iterator[int]:
    """Those of each hypothesis, given the normalised words of the transcript."""
    for hypothesis in or_silence(nbest):
        yield Levenshtein.distance(reference, normalise(hypothesis.text).split())


def word_error_rates(
    utterances: Sequence[Utterance], lists: Sequence[NBest], normalise: Normalise
) -> tuple[float | None, float | None]:
    """The WER of the 1-best and the oracle WER, over rows with both speech and a transcript."""
    words = first = closest = 0
    for utterance, nbest in zip(utterances, lists, strict=True):
        if utterance.text is not None and utterance.source is not None:
            reference = normalise(utterance.text).split()
            errors = word_errors(reference, nbest, normalise)
            top = next(errors)
            words, first = words + len(reference), first + top
            closest += top and min([top, *errors])
    return percent(first, words), percent(closest, words)


def hypothesis_errors(utterances: Sequence[Utterance], normalise: Normalise) -> Errors:
    """Those of every hypothesis, list after list."""
    references = (normalise(each.text or "").split() for each in utterances)
    lists = zip(references, map(hypotheses_of, utterances), strict=True)
    return np.array([count for pair in lists for count in word_errors(*pair, normalise)], float)


class RescoringJudge:
    """Sets a choice of hypotheses beside the recogniser's own, on lists with transcripts."""

    def __init__(self, utterances: Sequence[Utterance], normalise: Normalise) -> None:
        self.errors = hypothesis_errors(utterances, normalise)
        self.ragged = Ragged.of_sizes(len(hypotheses_of(each)) for each in utterances)
        self.baseline = self.errors[self.ragged.firsts]
        self.words = sum(len(normalise(each.text or "").split()) for each in utterances)
        self._speakers = [each.speaker for each in utterances]

    def scores(self, errors: Errors) -> dict[str, Any]:
        """`errors` are those of each list's chosen hypothesis."""
        closest = np.minimum.reduceat(self.errors, self.ragged.firsts)
        p_value = bootstrap_p_value(errors - self.baseline, self._speakers)
        return {
            "utterances": len(errors),
            "wer": percent(errors.sum(), self.words),
            "baseline_wer": percent(self.baseline.sum(), self.words),
            "oracle_wer": percent(closest.sum(), self.words),
            "p_value": p_value if len(errors) else None,
        }


def evaluate_rescorer(
    model: Rescorer, utterances: Sequence[Utterance]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The scores, and each prediction beside its reference."""
    judge, ranks = RescoringJudge(utterances, model.normalise), model.choose(utterances)
    rows = [
        {"id": each.id, "text": hypotheses_of(each)[rank].text, "reference": each.text}
        for each, rank in zip(utterances, ranks.tolist(), strict=True)
    ]
    return judge.scores(judge.errors[judge.ragged.firsts + ranks]), rows
