"""Error rates, in percent. CER is the classification error rate."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypedDict

from rapidfuzz.distance import Levenshtein

from suc_torch.data.utterance import NBest, Utterance
from suc_torch.model.model import Model, Prediction

SYNTHETIC_SPEECH = "synthetic speech"


class Scores(TypedDict):
    """`wer` is that of the decoder's 1-best, and `oracle_wer` that of each list's closest."""

    utterances: int
    cer: float | None
    wer: float | None
    oracle_wer: float | None


class Evaluation(NamedTuple):
    utterances: Sequence[Utterance]
    lists: list[NBest]
    predictions: list[Prediction]
    scores: Scores

    def rows(self) -> list[dict[str, Any]]:
        """Each prediction beside its reference."""
        return [
            {"id": utterance.id, **prediction.as_dict(), "reference": utterance.label}
            | speech_note([utterance])
            for utterance, prediction in zip(self.utterances, self.predictions, strict=True)
        ]


def evaluate(model: Model, utterances: Sequence[Utterance]) -> Evaluation:
    """Decode with the model's current LM and classify, exactly as prediction does."""
    lists = model.recogniser(utterances)
    predictions = model.classify(lists)
    wer, oracle_wer = word_error_rates(utterances, lists, model.normalise)
    cer = classification_error_rate(utterances, predictions)
    scores = Scores(utterances=len(utterances), cer=cer, wer=wer, oracle_wer=oracle_wer)
    return Evaluation(utterances, lists, predictions, scores)


def classification_error_rate(
    utterances: Sequence[Utterance], predictions: Sequence[Prediction]
) -> float | None:
    """Counts the top class, rejected or not. A label unseen in training is always an error."""
    pairs = zip(utterances, predictions, strict=True)
    return _percent(sum(truth.label != guess.label for truth, guess in pairs), len(utterances))


def word_error_rates(
    utterances: Sequence[Utterance], lists: Sequence[NBest], normalise: Callable[[str], str]
) -> tuple[float | None, float | None]:
    """The WER of the 1-best and the oracle WER, over rows with both speech and a transcript."""
    words = first = closest = 0
    for utterance, nbest in zip(utterances, lists, strict=True):
        if utterance.text is not None and utterance.source is not None:
            reference = normalise(utterance.text).split()
            guesses = [normalise(hypothesis.text).split() for hypothesis in nbest] or [[]]
            errors = [Levenshtein.distance(reference, guess) for guess in guesses]
            words, first, closest = words + len(reference), first + errors[0], closest + min(errors)
    return _percent(first, words), _percent(closest, words)


def speech_note(utterances: Sequence[Utterance]) -> dict[str, str]:
    """What to add to a result that rests on synthetic speech."""
    return {"note": SYNTHETIC_SPEECH} if any(each.synthetic for each in utterances) else {}


def _percent(count: int, total: int) -> float | None:
    return 100 * count / total if total else None
