"""An n-gram LM of dev's transcripts, kept from the lists that it is to be judged on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.trie import Indices
from suc_torch.model.rescorer import Measured
from suc_torch.rescoring.tuning_lists import Floats
from suc_torch.training.folds import held_out_lms


@dataclass(frozen=True)
class TranscriptLM:
    """`transcripts` has one for each dev row, or None where the row is in the test set too."""

    transcripts: Sequence[str | None]
    extra_text: Sequence[str]
    order: int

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
