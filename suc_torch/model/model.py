"""A trained model, as programs use it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from threading import Lock
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from suc_torch.asr.adapters import Adapters
from suc_torch.asr.recogniser import Recogniser
from suc_torch.asr.turns import PAUSE, TurnFinder
from suc_torch.data.bags import Indices
from suc_torch.data.labels import spellings_among
from suc_torch.data.requests import make_request, parse_labels
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Hypothesis, Utterance
from suc_torch.errors import InputError
from suc_torch.lm.whole_sentence.features import SentenceFeatures
from suc_torch.model.calibration import Calibration
from suc_torch.model.decision import ClassScores, DecisionRule, class_scores
from suc_torch.model.discriminant import Discriminant
from suc_torch.model.filling import readings_of, with_slots
from suc_torch.model.prediction import Alternative, Prediction, Reason
from suc_torch.model.scope import Scope, made_up_by_the_lm
from suc_torch.model.stream import Stream
from suc_torch.nbest.batch import Corrections
from suc_torch.nbest.lists import NBestList, NBestLists, prepare_list
from suc_torch.nbest.scores import ScoreReader
from suc_torch.pretrained import Checkpoint
from suc_torch.progress import in_chunks
from suc_torch.scorers.embedding import EmbeddingClassifier
from suc_torch.slots.filler import SlotFiller

ALTERNATIVES = 4
LISTS_AT_ONCE = 2048

_LOADING = Lock()


@dataclass
class Model:
    """Classifies recordings, N-best lists and text. `suc_torch.load` returns one.

    Attributes:
        hypotheses: How many of each list are classified; None for all.
        out_of_scope_label: The class whose examples fit no other, if training had one.
        threshold: Predictions with a lower confidence are rejected.
    """

    labels: list[str]
    normalise: Normaliser
    recogniser: Recogniser
    discriminant: Discriminant
    score_reader: ScoreReader
    decision_rule: DecisionRule
    hypotheses: int | None = None
    out_of_scope_label: str | None = None
    calibration: Calibration = field(default_factory=Calibration)
    scope: Scope | None = None
    threshold: float = 0.0
    slots: SlotFiller | None = None

    def require_precision(self, precision: float) -> tuple[float, float]:
        """Reject as few predictions as will make this share of the others right.

        That must be shown, with 95% certainty, on the rows that training held out.

        Returns:
            The new `threshold`, and its coverage: the share of those rows that it accepts.

        Raises:
            InputError: They cannot show it. The message says what precision they can.
        """
        self.threshold, coverage = self.calibration.threshold(precision)
        return self.threshold, coverage

    def to(self, device: str | torch.device) -> Self:
        self.discriminant.to(device)
        for checkpoint in self.checkpoints():
            checkpoint.to(device)
        return self

    def checkpoints(self) -> Iterator[Checkpoint]:
        """The pretrained networks that it uses, and does not hold."""
        yield self.recogniser.acoustic_model
        for scorer in self.discriminant.by_name.values():
            for argument in scorer.arguments.values():
                if isinstance(argument, Checkpoint):
                    yield argument
                elif isinstance(argument, SentenceFeatures):
                    yield from argument.checkpoints.values()

    def with_discriminant(self, discriminant: Discriminant) -> Self:
        """The recogniser then decodes with that one's LM."""
        recogniser = self.recogniser.with_lm(discriminant.language_model.lm)
        return replace(self, discriminant=discriminant, recogniser=recogniser)

    def with_adapters(self, adapters: Adapters) -> Self:
        """The recogniser then listens through these."""
        old = self.recogniser
        acoustic_model = old.acoustic_model.with_adapters(adapters)
        return replace(self, recogniser=Recogniser(acoustic_model, old.lm, old.settings))

    @property
    def embedding(self) -> EmbeddingClassifier | None:
        scorer = self.discriminant.by_name.get("embedding")
        return scorer if isinstance(scorer, EmbeddingClassifier) else None

    def predict(
        self,
        audio: str | PathLike[str] | Any = None,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        nbest: Sequence[str | Mapping[str, Any] | Hypothesis] | None = None,
        text: str | None = None,
        context: str | None = None,
        labels: Sequence[str] | None = None,
    ) -> Prediction:
        """Classify one utterance, given as exactly one of `audio`, `nbest` and `text`.

        Args:
            audio: A file, or an array or tensor of samples with their `sample_rate`.
            channel: The caller's channel, from 0, where the channels hold different speakers.
            nbest: Hypotheses, best first, as in a manifest.
            context: Text known before the caller speaks.
            labels: The only classes that are open; by default, all are.

        Raises:
            InputError: The input cannot be used; the message says why.
        """
        request = make_request(audio, sample_rate, channel, nbest, text, context, labels)
        return self.predict_all([request])[0]

    def stream(
        self,
        sample_rate: int,
        *,
        pause: float = PAUSE,
        context: str | None = None,
        labels: Sequence[str] | None = None,
    ) -> Stream:
        """Classify each turn of a live call. A turn ends after `pause` seconds without a voice."""
        turns = TurnFinder(sample_rate, pause)
        self.are_open(parse_labels(labels) or ())
        self.prepare_to_listen()
        return Stream(lambda request: self.predict_all([request])[0], turns, context, labels)

    def prepare_to_listen(self) -> None:
        """Load and compile what a recording needs. Threads can share that, but not its loading."""
        with _LOADING:
            if not self.recogniser.is_ready:
                self.predict(np.random.default_rng(0).normal(0, 0.1, 8000), sample_rate=8000)
                self.recogniser.is_ready = True

    def predict_all(self, utterances: Sequence[Utterance]) -> list[Prediction]:
        """Classify many utterances, which is faster than one at a time."""
        predictions = []
        for chunk in in_chunks(utterances, LISTS_AT_ONCE, "Classifying"):
            lists = self.prepare_lists(self.recogniser(chunk))
            scored = self.class_scores(lists)
            predictions += self.with_slots(self.decide(lists, scored), lists, scored)
        return predictions

    def prepare_lists(self, recognised: Sequence[Utterance]) -> NBestLists:
        read_scores = partial(self.score_reader, decoder=self.recogniser.settings.text_score)
        return NBestLists(
            prepare_list(each, self.normalise, read_scores, self.hypotheses) for each in recognised
        )

    @torch.inference_mode()
    def class_scores(
        self, lists: Sequence[NBestList], corrections: Corrections | None = None
    ) -> ClassScores:
        scores = np.zeros((len(lists), len(self.labels)), np.float32)
        winners = np.zeros(scores.shape, np.int64)
        if not lists:
            return ClassScores(scores, winners, np.zeros(0, np.int64))
        encoded = self.discriminant.encode(lists, corrections)
        by_hypothesis: dict[int, torch.Tensor] = {}
        for group in encoded.groups_of_like_size():
            discriminants = self.discriminant(encoded.batch(group).to(self.discriminant.device))
            scores[group] = class_scores(discriminants, self.decision_rule).numpy(force=True)
            winners[group] = discriminants.max(dim=1).indices.numpy(force=True)
            for row in group.tolist():
                if (labels := lists[row].open_labels) is not None:
                    scores[row, ~self.are_open(labels)] = -np.inf
            if self.slots:
                best = discriminants[range(len(group)), :, scores[group].argmax(axis=1)]
                by_hypothesis.update(zip(group.tolist(), best.cpu(), strict=True))
        return ClassScores(scores, winners, encoded.has_sound, by_hypothesis)

    def are_open(self, labels: Sequence[str]) -> NDArray[np.bool_]:
        """Of each class. That of the requests which fit no other always is."""
        named, classes = {self.out_of_scope_label, *labels}, set(self.labels)
        if others := [label for label in labels if label not in classes]:
            spellings = spellings_among(others, self.labels)
            if unknown := [label for label in others if label not in spellings]:
                raise InputError(f"labels: the model has no class {unknown[0]!r:.80}")
            named.update(spellings.values())
        return np.array([each in named for each in self.labels])

    def decide(self, lists: NBestLists, scored: ClassScores) -> list[Prediction]:
        probabilities = self.calibration.probabilities(scored.scores, scored.has_sound)
        rankings = np.argsort(-scored.scores, axis=1, kind="stable")[:, : 1 + ALTERNATIVES]
        rows = np.arange(len(lists))
        confidences = probabilities[rows[:, None], rankings]
        winners = scored.winners[rows, rankings[:, 0]]
        is_strange = self._are_strange(lists, rankings[:, 0], confidences[:, 0])
        columns = (winners, rankings, confidences, scored.has_sound, is_strange)
        predictions = []
        for nbest, winner, ranking, row, has_sound, strange in zip(
            lists, *(column.tolist() for column in columns), strict=True
        ):
            best, *others = map(
                Alternative, map(self.labels.__getitem__, ranking), row, strict=True
            )
            if nbest.open_labels is not None:
                others = others[: self.are_open(nbest.open_labels).sum() - 1]
            reason: Reason | None = None
            # The LM can make words of silence, or turn down words that the sound's scorer knows.
            if nbest.has_speech is False or not (
                nbest.texts[winner] or (has_sound and nbest.has_speech)
            ):
                reason = "no_speech"
            elif strange or best.label == self.out_of_scope_label:
                reason = "out_of_scope"
            elif best.confidence < self.threshold:
                reason = "low_confidence"
            text = nbest.originals[winner]
            predictions.append(Prediction(*best, reason is not None, reason, text, tuple(others)))
        return predictions

    def with_slots(
        self, predictions: list[Prediction], lists: NBestLists, scored: ClassScores
    ) -> list[Prediction]:
        if self.slots is None:
            return predictions
        return with_slots(
            predictions, lists, readings_of(self.slots, self.discriminant, lists, scored)
        )

    def _are_strange(
        self, lists: NBestLists, labels: Indices, confidences: NDArray[np.float64]
    ) -> NDArray[np.bool_]:
        """Whether each is unlike the examples of the class that it was given."""
        if not (self.scope and self.embedding and lists):
            return np.zeros(len(lists), bool)
        familiarity = self.scope.familiarity(self.embedding.vectors(lists), labels, confidences)
        if "decoder" not in self.score_reader.tuned:  # No decoded speech has set the threshold.
            familiarity -= [made_up_by_the_lm(each) for each in lists]
        is_strange = familiarity < self.scope.threshold
        if (sound := self.discriminant.sound) and is_strange.any():
            # Its words may be nonsense, as in a language that the recogniser lacks.
            rows = np.flatnonzero(is_strange)
            scores = sound.scores([lists[row] for row in rows])
            is_strange[rows] = scores[np.arange(len(rows)), labels[rows]] <= 0
        return is_strange
