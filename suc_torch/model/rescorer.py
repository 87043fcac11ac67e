"""The whole-sentence exponential LM, as programs use it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from suc_torch.data.fields import parse_nbest
from suc_torch.data.text import Normaliser, count_words
from suc_torch.data.transcribed import NEEDS_LISTS
from suc_torch.data.utterance import Hypothesis, NBest, Utterance, or_silence
from suc_torch.errors import InputError
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import Indices
from suc_torch.lm.whole_sentence.features import SentenceFeatures
from suc_torch.nbest.ragged import Ragged
from suc_torch.nbest.scores import ScoreReader, relative_scores
from suc_torch.pretrained import Checkpoint

RECOGNISER_TERMS: Sequence[str] = ("score", "am_score", "lm_score", "words")
RECOGNISER, NGRAM = "recogniser", "ngram"


class Measured(NamedTuple):
    """The hypotheses of some lists: their normalised texts, and `values`, (hypotheses, names)."""

    texts: list[str]
    values: NDArray[np.float32]
    ragged: Ragged


@dataclass(frozen=True)
class Rescored:
    """`text` is the best hypothesis, as the recogniser wrote it."""

    text: str

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))


@dataclass(frozen=True)
class TunedScores:
    """The scores that a rescorer was tuned on. Its weights would misread any other kind.

    Attributes:
        typical: (ranks, 3) The median at each rank, which stands in for a score that a list lacks.
    """

    reader: ScoreReader
    typical: list[list[float]]

    @classmethod
    def of(cls, lists: Sequence[NBest]) -> Self:
        reader, by_rank = ScoreReader.of(lists), defaultdict(list)
        for nbest in lists:
            if (read := reader(nbest)).is_tuned:
                for rank, scores in enumerate(_columns(read.totals, nbest)):
                    by_rank[rank].append(scores)
        medians = [np.nan_to_num(np.median(each, axis=0)).tolist() for each in by_rank.values()]
        return cls(reader, medians or [[0.0] * 3])

    def __call__(self, nbest: NBest) -> NDArray[np.float64]:
        """Returns: (hypotheses, 3) The total, the acoustic score and the LM's."""
        read = self.reader(nbest)
        scores = _columns(read.totals if read.is_tuned else [], nbest)
        ranks = np.arange(len(nbest)).clip(max=len(self.typical) - 1)
        return np.where(np.isnan(scores), self._typical[ranks], scores)

    @cached_property
    def _typical(self) -> NDArray[np.float64]:
        return np.array(self.typical)


class Rescorer(nn.Module):
    """Picks the hypothesis with the highest w · [scores, words, log P₀, f₁ … fₖ].

    Of equals the first wins, so with all weights 0 it keeps the recogniser's choice.

    Attributes:
        weights: One for each of `names`.
        columns: Which of those each family has.
        tuned_scores: None takes any list's scores as they come.
    """

    def __init__(
        self,
        normalise: Normaliser,
        features: SentenceFeatures,
        lm: NgramLM | None,
        tuned_scores: TunedScores | None = None,
    ) -> None:
        super().__init__()
        self.normalise, self.features, self.lm = normalise, features, lm
        self.tuned_scores = tuned_scores
        families = [(RECOGNISER, RECOGNISER_TERMS), *[(NGRAM, [NGRAM])] * (lm is not None)]
        families += [(name, family.names) for name, family in features.families.items()]
        self.names: list[str] = []
        self.columns: dict[str, range] = {}
        for family, names in families:
            if family in self.columns or not set(names).isdisjoint(self.names):
                raise InputError(
                    f"features.{family}: a built-in feature has that name; choose another"
                )
            self.columns[family] = range(len(self.names), len(self.names) + len(names))
            self.names += names
        self.weights = nn.Parameter(torch.zeros(len(self.names), dtype=torch.float64))

    def to(self, device: str | torch.device) -> Self:  # type: ignore[override]
        """Only the pretrained networks gain from a GPU."""
        self.features.to(device)
        return self

    def checkpoints(self) -> Iterator[Checkpoint]:
        return iter(self.features.checkpoints.values())

    def forward(self, values: Tensor) -> Tensor:
        """(..., names) gives (...): the log of the unnormalised probability."""
        return (values * self.weights).sum(dim=-1)

    def predict(self, *, nbest: Sequence[str | Mapping[str, Any] | Hypothesis]) -> Rescored:
        """Rescore one list, given as in a manifest."""
        return self.predict_all([Utterance("", nbest=parse_nbest(nbest))])[0]

    def predict_all(self, utterances: Sequence[Utterance]) -> list[Rescored]:
        ranks = self.choose(utterances).tolist()
        pairs = zip(map(hypotheses_of, utterances), ranks, strict=True)
        return [Rescored(nbest[rank].text) for nbest, rank in pairs]

    @torch.no_grad()
    def choose(self, utterances: Sequence[Utterance]) -> Indices:
        """The place of each list's best hypothesis, from 0."""
        if not utterances:
            return np.zeros(0, np.int64)
        _, values, ragged = self.measure(utterances)
        return ragged.argmax(self(torch.from_numpy(values)).numpy()) - ragged.firsts

    def measure(self, utterances: Sequence[Utterance]) -> Measured:
        lists = list(map(hypotheses_of, utterances))
        originals = [hypothesis.text for nbest in lists for hypothesis in nbest]
        texts = list(map(self.normalise, originals))
        columns: list[Any] = [np.concatenate(list(map(self.tuned_scores or _as_given, lists)))]
        columns.append(list(map(count_words, texts)))
        if self.lm:
            columns.append(self.lm.score(texts))
        values = np.hstack(
            [np.column_stack(columns), self.features(texts, originals)], dtype=np.float32
        )
        return Measured(texts, values, Ragged.of_sizes(map(len, lists)))


def hypotheses_of(utterance: Utterance) -> NBest:
    if utterance.nbest is None:
        raise InputError(f"{utterance.origin or utterance.id}: {NEEDS_LISTS}")
    return or_silence(utterance.nbest)


def _as_given(nbest: NBest) -> NDArray[np.float64]:
    return np.nan_to_num(_columns(ScoreReader(())(nbest).totals, nbest))


def _columns(totals: Sequence[float], nbest: NBest) -> NDArray[np.float64]:
    """Returns: (hypotheses, 3) A part that some hypothesis lacks is NaN for all."""
    parts = totals, [each.am_score for each in nbest], [each.lm_score for each in nbest]
    return np.array([relative_scores(part) or [np.nan] * len(nbest) for part in parts]).T
