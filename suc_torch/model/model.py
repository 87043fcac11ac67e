"""A trained model, as programs use it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from suc_torch.asr.recogniser import Recogniser
from suc_torch.data.requests import make_request
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Hypothesis, Utterance
from suc_torch.model.discriminant import DecisionRule, Discriminant, class_scores
from suc_torch.model.experts import AcousticExpert, ListExpert
from suc_torch.model.fusion import Fusion, Opinions
from suc_torch.model.lists import CleanList, CleanLists, clean
from suc_torch.model.scores import ScoreReader
from suc_torch.progress import in_chunks

ALTERNATIVES = 4
LISTS_AT_ONCE = 2048
HYPOTHESES_IN_A_BATCH = 1024


class Alternative(NamedTuple):
    label: str
    confidence: float


@dataclass(frozen=True)
class Prediction:
    """The class of one utterance.

    Attributes:
        confidence: The probability of `label`, from 0 to 1.
        rejected: Whether the utterance should not be routed: no speech was heard, or the
            confidence is below the model's threshold.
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
    """Classifies recordings, N-best lists and text. `suc_torch.load` returns one.

    Attributes:
        hypotheses: How many of each list are classified; None for all.
        threshold: Predictions with a lower confidence are rejected.
    """

    labels: list[str]
    normalise: Normaliser
    recogniser: Recogniser
    discriminant: Discriminant
    score_reader: ScoreReader
    decision_rule: DecisionRule
    hypotheses: int | None = None
    list_expert: ListExpert | None = None
    acoustic_expert: AcousticExpert | None = None
    fusion: Fusion = field(default_factory=Fusion.prior)
    threshold: float = 0.0

    def require_precision(self, precision: float) -> tuple[float, float]:
        """Reject as few predictions as will make this share of the others right.

        That is judged on the rows that training held out.

        Returns:
            The new `threshold`, and its coverage: the share of those rows that it accepts.
        """
        self.threshold, coverage = self.fusion.threshold(precision)
        return self.threshold, coverage

    def to(self, device: str | torch.device) -> Self:
        self.discriminant.to(device).features.to(device)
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
        return self.predict_all([make_request(audio, sample_rate, channel, nbest, text, context)])[
            0
        ]

    def predict_all(self, utterances: Sequence[Utterance]) -> list[Prediction]:
        """Classify many utterances, which is faster than one at a time."""
        predictions = []
        for chunk in in_chunks(utterances, LISTS_AT_ONCE, "Classifying"):
            lists = self.clean(self.recogniser(chunk))
            predictions += self.decide(lists, self.opinions(lists))
        return predictions

    def clean(self, recognised: Sequence[Utterance]) -> list[CleanList]:
        read_scores = partial(self.score_reader, decoder=self.recogniser.settings)
        return [clean(each, self.normalise, read_scores, self.hypotheses) for each in recognised]

    @torch.inference_mode()
    def opinions(self, lists: Sequence[CleanList]) -> Opinions:
        scores, has_audio, winners = Opinions.zeros(len(lists), len(self.labels))
        if not lists:
            return Opinions(scores, has_audio, winners)
        lists = CleanLists.of(lists)
        encoded = self.discriminant.encode(lists)
        for group in encoded.groups_of_like_size(HYPOTHESES_IN_A_BATCH):
            discriminants = self.discriminant(encoded.batch(group).to(self.discriminant.device))
            joint = class_scores(discriminants, self.decision_rule).log_softmax(dim=-1)
            scores[group, :, 0] = joint.numpy(force=True)
            winners[group] = discriminants.max(dim=1).indices.numpy(force=True)
        for source, expert in enumerate((self.list_expert, self.acoustic_expert), 1):
            if expert:
                scores[..., source] = expert(lists)
        has_audio[:] = scores[..., 2].any(axis=1)
        return Opinions(scores, has_audio, winners)

    def decide(self, lists: Sequence[CleanList], opinions: Opinions) -> list[Prediction]:
        probabilities = self.fusion(opinions)
        rankings = np.argsort(-probabilities, axis=1, kind="stable")[:, : 1 + ALTERNATIVES]
        rows = np.arange(len(lists))
        confidences = probabilities[rows[:, None], rankings]
        winners = opinions.winners[rows, rankings[:, 0]]
        predictions = []
        columns = (winners, rankings, confidences, opinions.has_audio)
        for each, winner, ranking, row, has_audio in zip(
            lists, *(column.tolist() for column in columns), strict=True
        ):
            best, *others = map(Alternative, map(self.labels.__getitem__, ranking), row)
            rejected = each.is_silent(winner, has_audio) or best.confidence < self.threshold
            predictions.append(Prediction(*best, rejected, each.originals[winner], tuple(others)))
        return predictions
