"""The discriminant: D(C, W; X) = Σₖ wₖ · scoreₖ(C, W; X)."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from suc_torch.nbest.batch import Batch, Corrections, EncodedLists
from suc_torch.nbest.lists import NBestList, NBestLists
from suc_torch.scorers.language_model import LanguageModelScorer
from suc_torch.scorers.scorer import Scorer, Trainable
from suc_torch.scorers.sound import SoundScorer
from suc_torch.slots.ranking import ReadingRanker
from suc_torch.slots.targets import SLOT_COLUMNS

Terms = dict[str, Tensor]


class Discriminant(nn.Module):
    """Named scorers, and their weights.

    Args:
        scorers: One must be named `lm`.
        weights: A scorer that ranks hypotheses has one for each of LIST_KINDS, since recognisers'
            scores differ in scale. Any other has two: for lists without sound, and with it.
        ranker: In a model with slots, it shares a class's score among the hypotheses.
    """

    def __init__(
        self,
        scorers: Mapping[str, Scorer],
        weights: Mapping[str, Sequence[float]],
        ranker: ReadingRanker | None = None,
    ) -> None:
        super().__init__()
        self.scorers = nn.ModuleDict(scorers)
        self.weights = nn.ParameterDict(
            {name: torch.tensor(weights[name]).float() for name in scorers}
        )
        self.ranker = ranker
        self.by_name = dict(scorers)
        self.eval()

    @property
    def language_model(self) -> LanguageModelScorer:
        scorer = self.by_name["lm"]
        assert isinstance(scorer, LanguageModelScorer)
        return scorer

    @property
    def sound(self) -> SoundScorer | None:
        scorer = self.by_name.get("sound")
        return scorer if isinstance(scorer, SoundScorer) else None

    @property
    def device(self) -> torch.device:
        return self.language_model.initial.device

    def copy(self) -> Self:
        """With parameters of its own, on the same device."""
        scorers = {name: scorer.copy() for name, scorer in self.by_name.items()}
        return type(self)(scorers, self.weight_values(), deepcopy(self.ranker)).to(self.device)

    def weight_values(self) -> dict[str, list[float]]:
        return {name: self.weights[name].tolist() for name in self.by_name}

    def trainable(self) -> Iterator[Trainable]:
        yield from (Trainable(each, "weights") for each in self.weights.values())
        for scorer in self.by_name.values():
            yield from scorer.trainable()
        if self.ranker:
            yield Trainable(self.ranker.weights, "weights")

    def encode(
        self, lists: Sequence[NBestList], corrections: Corrections | None = None
    ) -> EncodedLists:
        lists, listens = NBestLists.of(lists), self.sound is not None
        return EncodedLists(
            lists.ragged,
            {name: scorer.encode(lists) for name, scorer in self.by_name.items()},
            lists.kinds,
            np.array([listens and each.states is not None for each in lists], np.int64),
            corrections or {},
        )

    def forward(self, batch: Batch) -> Tensor:
        """Returns: (lists, hypotheses, classes) D, which is -inf where a list is padded."""
        evidence = self.evidence(self.terms(batch, ranking=True), batch)
        batch = batch._replace(posteriors=evidence[..., 0].softmax(dim=1))
        scores = self.scores(batch, ranking=False)
        discriminants = _total(evidence, *self.weighted(scores, batch.has_sound).values())
        if not (self.sound and self.sound.unheard):
            return discriminants
        by_words = _total(evidence, *self.weighted(scores, 0 * batch.has_sound).values())
        return _shared_out(by_words, discriminants, self.sound.has_say)

    def with_slot_errors(self, discriminants: Tensor, batch: Batch, labels: Tensor) -> Tensor:
        """D as a loss is to see it: see `ReadingRanker.with_wrong_slots_as_a_class`."""
        if self.ranker is None:
            return discriminants
        features, errors = cast(list[Tensor], batch.inputs[SLOT_COLUMNS])
        return self.ranker.with_wrong_slots_as_a_class(
            discriminants, labels, batch.kinds, features, errors
        )

    def terms(self, batch: Batch, ranking: bool) -> Terms:
        """wₖ · scoreₖ, of the scorers that rank hypotheses or of the others."""
        return self.weighted(
            self.scores(batch, ranking), batch.kinds if ranking else batch.has_sound
        )

    def scores(self, batch: Batch, ranking: bool) -> Terms:
        scores = {}
        for name, scorer in self.by_name.items():
            if scorer.ranks_hypotheses == ranking:
                scores[name] = scorer(batch, *batch.inputs[name])
                if name in batch.corrections:
                    scores[name] = scores[name] + batch.corrections[name][:, None]
        return scores

    def weighted(self, scores: Terms, cases: Tensor) -> Terms:
        """`cases` say which of its weights each scorer has on each list."""
        table = torch.stack([self.weights[name] for name in scores])
        weights = table.index_select(1, cases)[..., None, None]
        return {name: weight * scores[name] for name, weight in zip(scores, weights, strict=True)}

    @staticmethod
    def evidence(terms: Terms, batch: Batch) -> Tensor:
        """Returns: (lists, hypotheses, 1) The sum of the terms that rank hypotheses."""
        return _total(*terms.values()).masked_fill(batch.is_padding[..., None], -torch.inf)


def _total(*terms: Tensor) -> Tensor:
    """The smallest first, so that few of the sums have the full shape."""
    first, *others = sorted(terms, key=lambda term: (term.shape[1] > 1, term.shape[2] > 1))
    return sum(others, first)


def _shared_out(by_words: Tensor, with_sound: Tensor, has_say: Tensor) -> Tensor:
    """The sound only shares out what the words give to the classes that it has a say on."""
    wanted, found = (
        each.masked_fill(~has_say, -torch.inf).logsumexp(dim=(1, 2), keepdim=True)
        for each in (by_words, with_sound)
    )
    return torch.where(has_say, with_sound + wanted - found, by_words)
