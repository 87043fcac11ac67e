"""The tables that a run ends with."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.markup import escape
from rich.table import Table

SYSTEMS = {
    "transcripts": "Classifier on transcripts",
    "cascade": "The same on the 1-best (cascade)",
    "one_best": "Classifier trained on the 1-best",
    "embedding": "Sentence embedding of the 1-best",
}
STAGES = {"start": "The start", "mce": "After MCE training", "joint": "After joint training"}


def result_tables(metrics: Mapping[str, Any]) -> list[Table]:
    """The paper's Tables III and II, from the contents of `metrics.json`."""
    note = f" ({metrics['note']})" if "note" in metrics else ""
    iterations = new_table(f"Joint training{note}", "Iteration", "Loss", "Dev WER %", "Dev CER %")
    iterations.caption = "* chosen on dev, and saved.\nCER is the classification error rate."
    for row in metrics["iterations"]:
        chosen = row["iteration"] == metrics["best_iteration"]
        name = f"outer {row['outer']}, inner {row['inner']}" if row["iteration"] else "start"
        iterations.add_row(
            name + " *" * chosen,
            number(row["loss"], digits=4),
            *(number(row["dev"][rate]) for rate in ("wer", "cer")),
            style="bold" if chosen else None,
        )

    stages = new_table(f"What each part adds{note}", "Part", "Dev CER %", "Test CER %")
    alone = [each for each in metrics["scorers"] if each["dev_cer"] is not None]
    for scorer in alone if len(alone) > 1 else ():
        stages.add_row(escape(f"{scorer['name']} alone"), number(scorer["dev_cer"]), "")
    for stage in metrics["stages"]:
        stages.add_row(STAGES[stage["name"]], number(stage["dev_cer"]), number(stage["test_cer"]))
    slots = new_table(f"Slots{note}", "Split", "Slot F1 %", "Exact match %")
    for split in ("dev", "test"):
        if (scores := metrics[split]).get("exact_match") is not None:
            slots.add_row(split.title(), number(scores["slot_f1"]), number(scores["exact_match"]))
    of_slots = [slots] if slots.rows else []
    if not metrics["test"]["utterances"]:
        return [iterations, stages, *of_slots]

    test, baselines = metrics["test"], metrics["baselines"]
    systems = new_table(f"Test results{note}", "System", "WER %", "CER %", "p")
    compared = {SYSTEMS[key]: scores for key, scores in baselines.items()}
    for name, scores in (compared | {"This model": test}).items():
        p_value = f"{scores['p_value']:.2g}" if "p_value" in scores else ""
        systems.add_row(name, number(scores["wer"]), number(scores["cer"]), p_value)
    low, high = metrics["test_cer_interval"]
    systems.caption = (
        f"Its CER's 95% interval: {low:.1f} to {high:.1f}.\np: McNemar's test against this model."
    )
    return [iterations, stages, systems, *of_slots]


def new_table(title: str, first: str, *numeric: str) -> Table:
    table = Table(first, title=title, box=box.SIMPLE_HEAD, collapse_padding=True)
    for heading in numeric:
        table.add_column(heading, justify="right")
    return table


def number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
