"""How far an error rate, or a difference between two, can be trusted."""

from collections.abc import Sequence

from scipy.stats import binomtest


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
