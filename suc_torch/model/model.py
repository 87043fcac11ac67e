"""A trained model, as programs use it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch

from suc_torch.asr.recogniser import UTTERANCES_AT_ONCE, Recogniser
from suc_torch.data.audio import Audio, Waveform
from suc_torch.data.fields import parse_nbest, parse_text
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Hypothesis, NBest, Utterance
from suc_torch.errors import InputError
from suc_torch.model.batch import EncodedLists
from suc_torch.model.discriminant import DecisionRule, Discriminant, class_scores
from suc_torch.model.lists import CleanList, clean
from suc_torch.progress import in_chunks

ALTERNATIVES = 4
LISTS_AT_ONCE = 4096


class Alternative(NamedTuple):
    label: str
    confidence: float


@dataclass(frozen=True)
class Prediction:
    """The class of one utterance.

    Attributes:
        confidence: The probability of `label`, from 0 to 1.
        rejected: Whether the utterance should not be routed, because no word was heard.
        text: The hypothesis with the highest D for that class.
        alternatives: The next likeliest classes, best first.
    """

    label: str
    confidence: float
    rejected: bool
    text: str
    alternatives: tuple[Alternative, ...]

    def as_dict(self) -> dict[str, Any]:
        return {**vars(self), "alternatives": [each._asdict() for each in self.alternatives]}


@dataclass
class Model:
    """Classifies recordings, N-best lists and text. `suc_torch.load` returns one."""

    labels: list[str]
    normalise: Normaliser
    recogniser: Recogniser
    discriminant: Discriminant
    decision_rule: DecisionRule

    def to(self, device: str | torch.device) -> Self:
        self.discriminant.to(device)
        self.recogniser.acoustic_model.to(device)
        return self

    def predict(
        self,
        audio: str | PathLike[str] | Any = None,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        nbest: Sequence[str | Mapping[str, Any] | Hypothesis] | None = None,
        text: str | None = None,
        context: str | None = None,
    ) -> Prediction:
        """Classify one utterance, given as exactly one of `audio`, `nbest` and `text`.

        Args:
            audio: A file, or an array or tensor of samples with their `sample_rate`.
            channel: The caller's channel, from 0, where the channels hold different speakers.
            nbest: Hypotheses, best first, as in a manifest.
            context: Text known before the caller speaks.

        Raises:
            InputError: The input cannot be used; the message says why.
        """
        if sum(source is not None for source in (audio, nbest, text)) != 1:
            raise InputError("give exactly one of a recording, nbest= and text=")
        source: dict[str, Any]
        if nbest is not None:
            source = {"nbest": parse_nbest(nbest)}
        elif text is not None:
            source = {"text": parse_text(text, "text")}
        elif isinstance(audio, str | PathLike):
            source = {"audio": Audio(Path(audio), channel=channel)}
        elif sample_rate is None:
            raise InputError("a waveform needs its sample_rate=")
        else:
            waveform = Waveform.from_array(audio, sample_rate, channel)
            source = {"emissions": self.recogniser.acoustic_model(waveform)}
        context = None if context is None else parse_text(context, "context")
        return self.predict_all([Utterance(id="", context=context, **source)])[0]

    def predict_all(self, utterances: Sequence[Utterance]) -> list[Prediction]:
        """Classify many utterances, which is faster than one at a time."""
        return self.classify(self.recogniser(utterances))

    def classify(self, lists: Sequence[NBest]) -> list[Prediction]:
        """The decision rule, on lists that are already decoded."""
        chunks = in_chunks(lists, LISTS_AT_ONCE, "Classifying")
        return [each for chunk in chunks for each in self._decide(self._clean(chunk))]

    def encode(self, lists: Sequence[NBest]) -> EncodedLists:
        return self.discriminant.encode(self._clean(lists))

    def _clean(self, lists: Sequence[NBest]) -> list[CleanList]:
        return [clean(nbest, self.normalise) for nbest in lists]

    @torch.no_grad()
    def _decide(self, lists: list[CleanList]) -> list[Prediction]:
        encoded = self.discriminant.encode(lists)
        predictions = {}
        for group in encoded.groups_of_like_size(UTTERANCES_AT_ONCE):
            discriminants = self.discriminant(encoded.batch(group).to(self.discriminant.device))
            posteriors = class_scores(discriminants, self.decision_rule).softmax(dim=-1)
            confidences, classes = posteriors.topk(min(1 + ALTERNATIVES, len(self.labels)))
            winners = discriminants.argmax(dim=1).gather(1, classes[:, :1])[:, 0]
            for index, winner, *ranking in zip(
                group.tolist(),
                winners.tolist(),
                classes.tolist(),
                confidences.tolist(),
                strict=True,
            ):
                best, *others = (
                    Alternative(self.labels[number], confidence)
                    for number, confidence in zip(*ranking, strict=True)
                )
                predictions[index] = Prediction(
                    *best,
                    rejected=not lists[index].texts[winner],
                    text=lists[index].originals[winner],
                    alternatives=tuple(others),
                )
        return [predictions[index] for index in range(len(lists))]
