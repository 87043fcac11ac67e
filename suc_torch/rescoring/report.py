"""What a rescoring run shows: its page, and the table that it ends with."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table

from suc_torch.evaluation.page import write_page
from suc_torch.evaluation.summary import new_table, number
from suc_torch.lm.whole_sentence.counts import TENSES, pair_name

SPLITS = {
    "dev": "Tuning (dev)",
    "cross_validation": "Cross-validated on dev",
    "test": "Held out (test)",
}
WEIGHTS_SHOWN = 30


def write_report(path: Path, metrics: Mapping[str, Any], hunted: Sequence[Any]) -> None:
    figures = {"weights": _weights_by_start(metrics["weights"]), "tenses": _tense_table(hunted)}
    write_page(
        path,
        "rescoring/report.html.jinja",
        {name: figure for name, figure in figures.items() if figure},
        metrics=metrics,
        splits=_measured_splits(metrics),
        verdict=verdict(metrics),
        hunted=hunted,
    )


def result_table(metrics: Mapping[str, Any]) -> Table:
    note = f" ({metrics['note']})" if "note" in metrics else ""
    table = new_table(f"Word error rate, %{note}", "Lists", "Baseline", "Rescored", "Oracle", "p")
    for name, scores in _measured_splits(metrics).items():
        rates = (number(scores[rate]) for rate in ("baseline_wer", "wer", "oracle_wer"))
        table.add_row(name, *rates, f"{scores['p_value']:.2g}")
    table.caption = "p: paired bootstrap against the baseline."
    return table


def verdict(metrics: Mapping[str, Any]) -> str:
    if metrics["kept_baseline"]:
        return "Nothing helped significantly in cross-validation, so the model keeps the baseline."
    return f"The model weighs: {', '.join(metrics['cross_validation']['families'])}."


def _measured_splits(metrics: Mapping[str, Any]) -> dict[str, Any]:
    names = SPLITS | (
        {"cross_validation": "The best try, turned down"} if metrics["kept_baseline"] else {}
    )
    return {name: metrics[key] for key, name in names.items() if metrics[key]["utterances"]}


def _weights_by_start(weights: Sequence[Any]) -> Figure | None:
    if not (shown := weights[:WEIGHTS_SHOWN]):
        return None
    figure = Figure(figsize=(7, 1 + 0.22 * len(shown)), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(shown))
    chosen, *others = np.array([row["standardised"] for row in shown]).T
    for solution in others:
        axes.scatter(solution, rows, 14, "grey", alpha=0.5)
    axes.scatter(chosen, rows, 30)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_yticks(rows, [row["feature"] for row in shown], size=8, parse_math=False)
    axes.set(xlabel="Standardised weight", ylim=(len(shown) - 0.5, -0.5))
    return figure


def _tense_table(hunted: Sequence[Any]) -> Figure | None:
    """The paper's Table 1."""
    tops = {row["feature"]: row["top"] for row in hunted}
    cells = [tops.get(pair_name(*pair), {}).get("ratio") for pair in product(TENSES, repeat=2)]
    ratios = np.array(cells, float).reshape(len(TENSES), -1)
    if np.isnan(ratios).all():
        return None
    figure = Figure(figsize=(5, 4.2), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(ratios, cmap="RdBu_r", vmin=0.5, vmax=1.5), extend="both")
    for row, column in np.argwhere(~np.isnan(ratios)):
        colour = "white" if abs(ratios[row, column] - 1) > 0.3 else "black"
        axes.text(column, row, f"{ratios[row, column]:.2f}", ha="center", va="center", c=colour)
    axes.set_xticks(range(len(TENSES)), TENSES)
    axes.set_yticks(range(len(TENSES)), TENSES)
    axes.set(xlabel="Later verb phrase", ylabel="Earlier verb phrase")
    return figure
