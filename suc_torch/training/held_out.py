"""Measuring the model on dev and test while it changes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from suc_torch.data.corpus import Corpus
from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.metrics import Evaluation
from suc_torch.evaluation.word_errors import word_error_rates
from suc_torch.model.fusion import Fusion, Opinions, best_temperature
from suc_torch.model.lists import CleanList
from suc_torch.sharing import shared
from suc_torch.training.start import Start

Split = Literal["dev", "test"]


class HeldOutSets:
    """Each row is decoded and classified by one process, and decoded again only if the LM moves."""

    def __init__(self, start: Start, corpus: Corpus) -> None:
        self.start, self.model, self.corpus = start, start.model, corpus
        self._needs_lm = any(isinstance(u.source, Emissions) for u in corpus.dev + corpus.test)
        self._lm = np.stack(self.model.recogniser.lm.arrays())
        self._recognised: dict[Split, list[Utterance]] = {"dev": start.recognised_dev}
        self._rates: dict[Split, tuple[float | None, float | None]] = {}

    def recognised(self, split: Split) -> list[Utterance]:
        recogniser = self.model.recogniser
        if self._needs_lm and not np.array_equal(lm := np.stack(recogniser.lm.arrays()), self._lm):
            self._lm, self._recognised, self._rates = lm, {}, {}
        if split not in self._recognised:
            self._recognised[split] = shared(recogniser, getattr(self.corpus, split))
        return self._recognised[split]

    def calibrate(self) -> tuple[Evaluation, float]:
        """Fit the model's fusion to dev and to any held-out folds.

        Returns:
            The result on dev, and the log-loss there of the discriminant alone.
        """
        model, experts, labels = self.model, self.start.experts, self.start.dev.labels
        lists = model.clean(self.recognised("dev"))
        opinions = self._opinions(lists)
        more = experts.fold_rows
        model.fusion = Fusion.fit(
            opinions.joined(experts.folds), np.append(labels, more.labels), lists + more.lists
        )
        log_loss = best_temperature(opinions.scores[..., 0], labels, "discriminant")[1]
        predictions = model.decide(lists, opinions)
        return Evaluation(self.corpus.dev, predictions, *self._word_error_rates("dev")), log_loss

    def test(self) -> Evaluation:
        predictions = shared(self.model.predict_all, self.recognised("test"))
        return Evaluation(self.corpus.test, predictions, *self._word_error_rates("test"))

    def _opinions(self, lists: Sequence[CleanList]) -> Opinions:
        rows = shared(lambda some: list(zip(*self.model.opinions(some), strict=True)), lists)
        whole = Opinions.zeros(len(lists), len(self.model.labels))
        for place, row in enumerate(rows):
            whole.scores[place], whole.has_audio[place], whole.winners[place] = row
        return whole

    def _word_error_rates(self, split: Split) -> tuple[float | None, float | None]:
        lists = [each.nbest or [] for each in self.recognised(split)]
        if split not in self._rates:
            rows = getattr(self.corpus, split)
            self._rates[split] = word_error_rates(rows, lists, self.model.normalise)
        return self._rates[split]
