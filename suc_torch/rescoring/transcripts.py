"""An n-gram LM of dev's transcripts, kept from the lists that it is to be judged on."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import Indices
from suc_torch.model.rescorer import Measured
from suc_torch.rescoring.lists import Floats
from suc_torch.training.folds import held_out_lms

log = logging.getLogger(__name__)

# Callers do say the same short things, so some overlap is no mistake.
CHANCE_OVERLAP = 0.05
# Text that has this share of a split's distinct transcripts was made from them.
COPIED_SHARE = 0.9


@dataclass(frozen=True)
class TranscriptLM:
    """`transcripts` has one for each dev row, or None where the row is in the test set too."""

    transcripts: Sequence[str | None]
    extra_text: Sequence[str]
    order: int

    @classmethod
    def of(
        cls,
        dev: Sequence[Utterance],
        test: Sequence[Utterance],
        lines: Sequence[str],
        normalise: Normaliser,
        order: int,
    ) -> Self:
        extra_text = Counter(map(normalise, lines))
        for name, rows in (("dev", dev), ("test", test)):
            said = Counter(normalise(row.text or "") for row in rows)
            if len(said.keys() & extra_text.keys()) > COPIED_SHARE * len(said):
                log.warning("lm.text holds the %s transcripts, so they are taken out of it", name)
                extra_text -= said
        pairs = zip(dev, also_in_test(dev, test), strict=True)
        transcripts = [None if shared else normalise(row.text or "") for row, shared in pairs]
        return cls(transcripts, list(extra_text.elements()), order)

    def whole(self) -> NgramLM:
        nothing = np.zeros(0, np.int64)
        return next(held_out_lms(self.transcripts, self.extra_text, [nothing], self.order)).lm

    def held_out_scores(self, measured: Measured, folds: Sequence[Indices]) -> Floats:
        """Each dev hypothesis's score by an LM of the other folds."""
        scores = np.zeros(len(measured.texts))
        for held, lm in held_out_lms(self.transcripts, self.extra_text, folds, self.order):
            rows = measured.ragged.take(held)[1]
            scores[rows] = lm.score([measured.texts[row] for row in rows.tolist()])
        return scores


def also_in_test(dev: Sequence[Utterance], test: Sequence[Utterance]) -> list[bool]:
    """Whether each dev row has a test row's transcript, and either its id or its list."""

    def keys(row: Utterance) -> set[object]:
        return {(row.text, row.id), (row.text, *(row.nbest or []))}

    known = set().union(*map(keys, test))
    return [not known.isdisjoint(keys(row)) for row in dev]


def warn_of_overlap(dev: Sequence[Utterance], test: Sequence[Utterance]) -> None:
    if (count := sum(also_in_test(dev, test))) > CHANCE_OVERLAP * len(test):
        log.warning("warning: %d test rows are in dev too, so they are not held out", count)
