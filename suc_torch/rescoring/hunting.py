"""Feature hunting: what the hypotheses have more or less often than the references."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import false_discovery_control

from suc_torch.data.utterance import Utterance
from suc_torch.evaluation.significance import bootstrap_p_value
from suc_torch.nbest.ragged import Ragged
from suc_torch.rescoring.tuning_lists import Floats

EXAMPLES = 3
# Enough for p-values of two digits, after the correction for a few hundred features.
RESAMPLES = 20_000


def hunt(
    utterances: Sequence[Utterance],
    names: Sequence[str],
    references: NDArray[np.floating],
    hypotheses: NDArray[np.floating],
    ragged: Ragged,
) -> list[dict[str, Any]]:
    """A row for each feature that occurs, the surest differences first.

    Args:
        references: (lists, names) The features of each transcript.
        hypotheses: (hypotheses, names)

    Returns:
        Each feature's sum over the `references`; and, for the `top` hypotheses and for the mean
        of `all` in each list, the `count`, its `ratio` to that sum, and a `p_value` that is
        corrected for the number of features, by Benjamini and Hochberg's method.
    """
    occurring = np.flatnonzero(references.any(axis=0) | hypotheses.any(axis=0))
    expected = references[:, occurring].astype(np.float64)
    top = hypotheses[ragged.firsts][:, occurring].astype(np.float64)
    speakers = [each.speaker for each in utterances]
    compared = {
        "top": _compare(top, expected, speakers),
        "all": _compare(ragged.mean(hypotheses[:, occurring]), expected, speakers),
    }
    rows = [
        {
            "feature": names[feature],
            "references": float(expected[:, column].sum()),
            **{kind: figures[column] for kind, figures in compared.items()},
            "examples": _examples(utterances, top[:, column] - expected[:, column]),
        }
        for column, feature in enumerate(occurring.tolist())
    ]
    return sorted(rows, key=_surest_first)


def _compare(found: Floats, expected: Floats, speakers: Sequence[str | None]) -> list[Any]:
    p_values = [bootstrap_p_value(column, speakers, RESAMPLES) for column in (found - expected).T]
    return [
        {"count": count, "ratio": count / reference if reference else None, "p_value": p_value}
        for count, reference, p_value in zip(
            found.sum(axis=0).tolist(),
            expected.sum(axis=0).tolist(),
            false_discovery_control(p_values).tolist(),
            strict=True,
        )
    ]


def _examples(utterances: Sequence[Utterance], excess: Floats) -> list[dict[str, Any]]:
    """The shortest of the rows that differ most, in the direction of the whole."""
    along = excess * (1 if excess.sum() >= 0 else -1)
    lengths = np.array([len(each.text or "") for each in utterances])
    chosen = [utterances[row] for row in np.lexsort((lengths, -along))[:EXAMPLES] if along[row] > 0]
    return [
        {"reference": each.text, "top": each.nbest[0].text if each.nbest else ""} for each in chosen
    ]


def _surest_first(row: dict[str, Any]) -> tuple[float, float]:
    ratio = row["top"]["ratio"]
    return row["top"]["p_value"], -np.inf if ratio is None else -abs(ratio - 1)
