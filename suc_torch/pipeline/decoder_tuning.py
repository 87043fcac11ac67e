"""The decoder's weights, tuned for the fewest word errors on dev."""

import logging
import math
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

from pydantic import model_validator

from suc_torch.asr.acoustic import DEFAULT_MODEL, AcousticModel
from suc_torch.asr.recogniser import DecoderSettings, Recogniser
from suc_torch.data.corpus import sample
from suc_torch.data.emissions import Emissions
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.word_errors import word_error_rates
from suc_torch.lm.ngram import NgramLM
from suc_torch.sharing import shared

log = logging.getLogger(__name__)

# The first of each is where the search starts, and stays without dev transcripts.
CANDIDATES = {
    "spelling_cost": (1.5, 0.5, 1.0, 2.5, 5.0, 10.0),
    "lm_weight": (1.5, 0.5, 1.0, 2.0, 3.0),
    "word_score": (3.0, 0.0, 1.5, 4.5, 6.0, 9.0),
}
# Where there are slots, the LM lists their values, and a word outside it is less likely. The
# default acoustic model then errs so much more often than the LM that it also counts for less.
WITH_SLOTS = {"spelling_cost": 2.5}
WITH_SLOTS_AND_DEFAULT_MODEL = WITH_SLOTS | {"lm_weight": 2.0, "word_score": 6.0}
MAX_UTTERANCES = 400
ROUNDS = 2
QUICK_SEARCH = {"name": "native", "beam_size": 50, "nbest": 1}


class TunableDecoder(DecoderSettings):
    """Takes "auto" for each of CANDIDATES, and lists those that got it in `tuned`."""

    tuned: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _start_auto_values(cls, values: dict[str, Any]) -> dict[str, Any]:
        starts = {key: tried[0] for key, tried in CANDIDATES.items() if values.get(key) == "auto"}
        return {**values, **starts, "tuned": tuple(starts)}

    def for_slots(self, acoustic_model: AcousticModel) -> Self:
        is_default = acoustic_model.name == DEFAULT_MODEL
        starts = WITH_SLOTS_AND_DEFAULT_MODEL if is_default else WITH_SLOTS
        return self.model_copy(update={key: starts[key] for key in self.tuned if key in starts})


def tune_decoder(
    settings: TunableDecoder,
    acoustic_model: AcousticModel,
    lm: NgramLM,
    dev: Sequence[Utterance],
    normalise: Normaliser,
) -> DecoderSettings:
    """Change one value at a time, and keep each change that lowers the WER."""
    best = DecoderSettings(**settings.model_dump(exclude={"tuned"}))
    usable = [each for each in dev if isinstance(each.source, Emissions) and each.text]
    rows = sample(usable, MAX_UTTERANCES)
    if not (rows and settings.tuned):
        return best

    @cache
    def wer(candidate: DecoderSettings) -> float:
        recognise = Recogniser(acoustic_model, lm, candidate.model_copy(update=QUICK_SEARCH))
        lists = [each.nbest or [] for each in shared(recognise, rows)]
        rate = word_error_rates(rows, lists, normalise)[0]
        return math.inf if rate is None else rate

    for key in settings.tuned * ROUNDS:
        best = min([best, *(best.model_copy(update={key: v}) for v in CANDIDATES[key])], key=wer)
    log.info("Tuned on dev: %s", ", ".join(f"{k}={getattr(best, k):g}" for k in settings.tuned))
    return best
