"""Sweeps: a name for each job, and the table that they end with."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hydra.conf import HydraConf
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

FLAGS = frozenset({"-m", "--multirun"})
MAX_NAME_LENGTH = 120


class Job(NamedTuple):
    """A finished run's folder, and its figures under their headings."""

    folder: Path
    figures: Mapping[str, float | None]
    note: str | None = None


def fixed_keys_override(overrides: Sequence[str]) -> str:
    """Has Hydra leave them out of `override_dirname`."""
    try:
        parsed = OverridesParser.create().parse_overrides([e for e in overrides if e[:1] != "-"])
    except HydraException:  # Hydra reports it.
        parsed = []
    keys = (f"'{each.key_or_group}'" for each in parsed if not each.is_sweep_override())
    return f"hydra.job.config.override_dirname.exclude_keys=[{','.join(keys)}]"


def job_name(hydra: HydraConf) -> str:
    """Such as `recipe=paper,seed=1`. One that no folder could have is cut, and numbered."""
    name = re.sub(r"(^|(?<=,))\++|['\"]", "", hydra.job.override_dirname)
    safe = re.sub(r"[^\w=,.+-]+", "-", name)[-MAX_NAME_LENGTH:]
    return name if name and safe == name else f"{hydra.job.num}-{safe}".rstrip("-")


def print_table(jobs: Sequence[Job]) -> None:
    from rich.console import Console  # These are slow to import.

    from suc_torch.evaluation.summary import new_table, number

    notes = "".join({f" ({job.note})" for job in jobs if job.note})
    known = (name for job in jobs for name, value in job.figures.items() if value is not None)
    headings = list(dict.fromkeys(known))
    table = new_table(f"The sweep{notes}", "Job", *headings)
    table.columns[0].overflow = "fold"
    for job in jobs:
        table.add_row(job.folder.name, *(number(job.figures.get(name)) for name in headings))
    Console(markup=False, highlight=False).print(table)
