"""The weights that D starts with, and the held-out rows that are fit to judge them."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import fisher_exact

from suc_torch.asr.decoder import SearchSettings
from suc_torch.data.utterance import Utterance
from suc_torch.model.weighing import weigh
from suc_torch.pipeline.held_out import Fitted, HeldOut
from suc_torch.scorers.examples import UNSEEN
from suc_torch.scorers.sound import SoundScorer

log = logging.getLogger(__name__)

# D divides the acoustic score by the decoder's LM weight, which may be 0.
MIN_LM_SCALE = 0.1
SIGNIFICANCE = 0.05
# Where the sound alone beats the words, the recogniser is struggling, and it may fail altogether on
# the next voice. The words' weights then get a prior about 0, with this share of their deviation.
WORDS_BESIDE_SOUND = 0.15

Weights = dict[str, list[float]]
Priors = dict[str, tuple[float, float]]


def acoustic_scale(decoder: SearchSettings, fixed_lm_scale: float | None) -> float:
    """1/L."""
    return 1 / (fixed_lm_scale or max(decoder.lm_weight, MIN_LM_SCALE))


def ranking_weights(
    decoder: SearchSettings, fixed_lm_scale: float | None, scales: Sequence[float]
) -> Weights:
    """The paper's `log P(W) + log P(X|W) / L`; without a fixed L, the decoder's other terms too.

    A total already holds those, so beside one their weights start at 0.
    """
    weights = {"recogniser": list(scales), "lm": [1.0, 1.0, 1.0]}
    if fixed_lm_scale is None:
        weights["words"] = [decoder.word_score * scales[0], 0.0, 0.0]
    if decoder.spelling_cost is not None:
        weights["spelling"] = [-decoder.spelling_cost, 0.0, 0.0]
    return weights


def scorer_weights(fitted: Fitted, held_out: HeldOut, trusted: NDArray[np.bool_]) -> Weights:
    """By likelihood: once as if no row had a recording, and once on those that do."""
    labels, sound = held_out.labels, fitted.scorers.get("sound")

    priors = {name: scorer.weight_prior for name, scorer in fitted.scorers.items()}
    of_words = {name: prior for name, prior in priors.items() if name != "sound"}

    def best(priors: Priors, rows: NDArray[np.bool_]) -> tuple[dict[str, float], float]:
        found = weigh(
            [fitted.scores[name][rows] for name in priors], labels[rows], [*priors.values()]
        )
        return dict(zip(priors, found.weights.tolist(), strict=True)), found.log_loss

    by_words = with_sound = best(of_words, trusted)[0]
    if isinstance(sound, SoundScorer):
        heard = fitted.scores["sound"].any(axis=1) & ~np.isin(labels, sound.unheard)
        if (heard & trusted).any():  # Dev may be all that is trusted, and have no recording.
            heard &= trusted
        if best({"sound": sound.weight_prior}, heard)[1] < best(of_words, heard)[1]:
            priors |= {
                name: (0.0, WORDS_BESIDE_SOUND * spread) for name, (_, spread) in of_words.items()
            }
        with_sound = best(priors, heard)[0]
    names = (name for name, each in fitted.scorers.items() if not each.ranks_hypotheses)
    return {name: [by_words.get(name, 0.0), with_sound[name]] for name in names}


def trusted_rows(
    fitted: Fitted, held_out: HeldOut, utterances: Sequence[Utterance]
) -> NDArray[np.bool_]:
    """Which held-out rows are as hard as new callers will be. `utterances` are its examples'."""
    is_dev = held_out.is_dev
    if is_dev.all():
        return is_dev
    if _dev_is_harder(fitted, held_out):
        log.info("Dev is harder than held-out training rows, so it alone calibrates the model")
        return is_dev
    known = {utterances[row].speaker for row in held_out.splits[0].fitted} - {None}
    is_known = np.array([utterances[row].speaker in known for row in held_out.rows])
    return ~(is_dev & is_known) if len(known) > 1 else np.ones_like(is_dev)


def _dev_is_harder(fitted: Fitted, held_out: HeldOut) -> bool:
    """As when training is typed text, and dev is real calls."""
    labels, is_dev = held_out.labels, held_out.is_dev
    weights = scorer_weights(fitted, held_out, np.ones_like(is_dev))
    scores = np.sum(
        [weights[name][1] * each for name, each in fitted.scores.items() if name in weights], axis=0
    )
    wrong, seen = scores.argmax(axis=1) != labels, labels != UNSEEN
    table = [np.bincount(wrong[seen & part], minlength=2) for part in (~is_dev, is_dev)]
    return bool(fisher_exact(table, alternative="greater").pvalue < SIGNIFICANCE)
