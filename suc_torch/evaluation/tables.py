"""The tables that a run ends with."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table

SYSTEMS = {
    "transcripts": "Classifier on transcripts",
    "cascade": "The same on the 1-best (cascade)",
    "one_best": "Classifier trained on the 1-best",
}


def result_tables(metrics: Mapping[str, Any]) -> list[Table]:
    """The paper's Tables III and II, from the contents of `metrics.json`."""
    note = f" ({metrics['note']})" if "note" in metrics else ""
    has_test = metrics["test"]["utterances"] > 0
    splits = ["dev", "test"] if has_test else ["dev"]
    rates = [(split, rate) for split in splits for rate in ("wer", "cer")]
    headings = [f"{split.title()} {rate.upper()} %" for split, rate in rates]

    iterations = new_table(f"Joint training{note}", "Iteration", "Loss", *headings)
    iterations.caption = "* chosen on dev. CER is the classification error rate."
    for row in metrics["iterations"]:
        chosen = row["iteration"] == metrics["best_iteration"]
        name = f"outer {row['outer']}, inner {row['inner']}" if row["iteration"] else "untrained"
        iterations.add_row(
            name + " *" * chosen,
            number(row["loss"], digits=4),
            *(number(row[split][rate]) for split, rate in rates),
            style="bold" if chosen else None,
        )
    if not has_test:
        return [iterations]

    test, baselines = metrics["test"], metrics["baselines"]
    systems = new_table(f"Test results{note}", "System", "WER %", "CER %", "p")
    compared = {name: baselines[key] for key, name in SYSTEMS.items()}
    for name, scores in (compared | {"This model": test}).items():
        p_value = f"{scores['p_value']:.2g}" if "p_value" in scores else ""
        systems.add_row(name, number(scores["wer"]), number(scores["cer"]), p_value)
    low, high = metrics["test_cer_interval"]
    systems.caption = (
        f"Its CER's 95% interval: {low:.1f} to {high:.1f}.\np: McNemar's test against this model."
    )
    return [iterations, systems]


def new_table(title: str, first: str, *numeric: str) -> Table:
    table = Table(first, title=title, box=box.SIMPLE_HEAD, collapse_padding=True)
    for heading in numeric:
        table.add_column(heading, justify="right")
    return table


def number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
