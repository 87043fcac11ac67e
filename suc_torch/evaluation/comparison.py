"""Runs side by side on one test set. Each is set against the first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel
from rich.table import Table

from suc_torch.errors import InputError, printable
from suc_torch.evaluation.significance import error_interval, paired_p_value
from suc_torch.evaluation.summary import new_table, number
from suc_torch.evaluation.word_errors import percent


class Judged(BaseModel):
    """A row of `predictions.jsonl`."""

    id: str
    label: str
    reference: str
    text: str
    slot_errors: int | None = None
    digest: str | None = None
    note: str | None = None

    @property
    def is_wrong(self) -> bool:
        return self.label != self.reference


class Run(NamedTuple):
    name: str
    rows: list[Judged]

    @property
    def wrong(self) -> list[bool]:
        return [row.is_wrong for row in self.rows]


def comparison(runs: Sequence[Run], shown: int) -> Iterator[Table]:
    """`shown` is the most classes, and the most utterances of each run, to list."""
    first, *others = runs = [Run(name, sorted(rows, key=lambda row: row.id)) for name, rows in runs]
    for run in others:
        if len(run.rows) != len(first.rows) or not all(
            map(_is_same, run.rows, first.rows, strict=True)
        ):
            raise InputError(
                f"{first.name} and {run.name} were judged on different utterances; "
                "name one set for all with data.test=..."
            )
    yield _overall(runs, "Classification error (CER)", "CER %")
    if all(any(row.slot_errors is not None for row in run.rows) for run in runs):
        first, *others = runs = [Run(name, list(map(_with_slots, rows))) for name, rows in runs]
        yield _overall(runs, "Errors of class or slots", "Wrong %")
    lists = [_by_class(runs, shown), *(_flipped(first, run, shown) for run in others)]
    yield from (table for table in lists if table.rows)


def _is_same(row: Judged, other: Judged) -> bool:
    """An earlier release saved no digest."""
    return (row.id, row.reference) == (other.id, other.reference) and (
        row.digest == other.digest or None in (row.digest, other.digest)
    )


def _with_slots(row: Judged) -> Judged:
    """Wrong slots then count as a wrong class."""
    return row.model_copy(update={"label": f"{row.label}, wrong slots"}) if row.slot_errors else row


def _overall(runs: Sequence[Run], rate: str, heading: str) -> Table:
    first, notes = runs[0], "".join({f" ({row.note})" for row in runs[0].rows if row.note})
    title = f"{rate} on {len(first.rows):,} utterances{notes}"
    table = _table(title, "Run", heading, "95% interval", "Fixed", "Broken", "p")
    table.caption = "Fixed, broken and McNemar's p are against the first."
    for run in runs:
        low, high = error_interval(run.wrong) or (0, 0)
        flips = Counter(zip(first.wrong, run.wrong, strict=True))
        against = (
            flips[True, False],
            flips[False, True],
            f"{paired_p_value(first.wrong, run.wrong):.2g}",
        )
        cer = number(percent(sum(run.wrong), len(run.rows)))
        _add(table, run.name, cer, f"{low:.1f} to {high:.1f}", *(() if run is first else against))
    return table


def _by_class(runs: Sequence[Run], shown: int) -> Table:
    sizes = Counter(row.reference for row in runs[0].rows)
    first, *others = (Counter(row.reference for row in run.rows if row.is_wrong) for run in runs)
    changes = Counter(
        {name: max(abs(each[name] - first[name]) for each in others) for name in sizes}
    )
    table = _table(
        "Errors of the classes that changed most", "Class", "Rows", *(r.name for r in runs)
    )
    for name, _ in (+changes).most_common(shown):
        cells = (f"{each[name]} ({each[name] - first[name]:+})" for each in others)
        _add(table, name, sizes[name], first[name], *cells)
    return table


def _flipped(first: Run, run: Run, shown: int) -> Table:
    pairs = [(a, b) for a, b in zip(first.rows, run.rows, strict=True) if a.is_wrong != b.is_wrong]
    table = _table(f"From {first.name} to {run.name}", "Id", "Heard", "Class", "Now", "Error")
    for column in table.columns:
        column.justify = "left"
    for before, after in sorted(pairs, key=lambda pair: pair[0].is_wrong)[:shown]:
        change, error = ("broken", after.label) if after.is_wrong else ("fixed", before.label)
        _add(table, after.id, after.text, after.reference, change, error)
    if len(pairs) > shown:
        table.caption = f"{len(pairs) - shown} more flipped; raise shown= to see them."
    return table


def _table(title: str, *headings: str) -> Table:
    table = new_table(printable(title), *map(printable, headings))
    for column in table.columns:
        column.overflow = "fold"
    return table


def _add(table: Table, *cells: Any) -> None:
    table.add_row(*(printable(str(each)) for each in cells))
