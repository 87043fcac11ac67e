"""How far an error rate, or a difference between two, can be trusted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

RESAMPLES = 10_000
# With fewer, no result could reach the levels that a choice among many features needs.
MIN_SPEAKERS = 12
# Past this many distinct differences, the resampled sums are as good as normal.
MAX_DISTINCT = 200


def error_interval(wrong: Sequence[bool]) -> tuple[float, float] | None:
    """Wilson's 95% confidence interval of the error rate, in percent."""
    if not wrong:
        return None
    low, high = binomtest(sum(wrong), len(wrong)).proportion_ci(method="wilson")
    return 100 * float(low), 100 * float(high)


def paired_p_value(wrong: Sequence[bool], other_wrong: Sequence[bool]) -> float | None:
    """McNemar's exact two-sided test of two systems on the same utterances."""
    differing = [ours for ours, theirs in zip(wrong, other_wrong, strict=True) if ours != theirs]
    if not differing:
        return 1.0 if wrong else None
    return float(binomtest(sum(differing), len(differing)).pvalue)


def bootstrap_p_value(
    differences: NDArray[np.float64], speakers: Sequence[str | None], resamples: int = RESAMPLES
) -> float:
    """The two-sided paired bootstrap test that each utterance's difference is 0 on average.

    A speaker's errors go together, so whole speakers are resampled where enough differ.
    """
    if None not in speakers:
        numbers = np.unique(np.array(speakers), return_inverse=True)[1]
        if np.count_nonzero(by_speaker := np.bincount(numbers, differences)) >= MIN_SPEAKERS:
            differences = by_speaker.astype(np.float64)
    if not differences.any():
        return 1.0
    total, random = differences.sum(), np.random.default_rng(0)
    values, counts = np.unique(differences, return_counts=True)
    if len(values) > MAX_DISTINCT:
        sums = random.normal(total, differences.std() * len(differences) ** 0.5, resamples)
    else:
        sums = random.multinomial(len(differences), counts / counts.sum(), resamples) @ values
    p_value = (1 + (np.abs(sums - total) >= abs(total) - 1e-9).sum()) / (1 + resamples)
    # A bootstrap is too sure of a handful of differences, whose signs could agree by chance.
    return max(float(p_value), 0.5 ** (np.count_nonzero(differences) - 1))
