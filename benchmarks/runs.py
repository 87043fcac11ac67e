"""Running `suc` as users do."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import platformdirs

import suc_torch

SUC = str(Path(sys.executable).with_name("suc"))
CACHE = Path(os.environ.get("SUC_CACHE") or platformdirs.user_cache_dir("suc-torch"))


def run_tables(
    usage: str | None, tables: Mapping[str, Callable[[Path, Path], None]], name: str
) -> None:
    """Each table takes the data's folder, and one for its runs."""
    parser = argparse.ArgumentParser(description=usage)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks", name))
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    arguments = parser.parse_args()
    for table in arguments.tables:
        tables[table](arguments.data, arguments.output)


def run_command(*arguments: str) -> bytes:
    return subprocess.run([SUC, *arguments], check=True, stdout=subprocess.PIPE).stdout


def run_once(
    command: str, data: Sequence[str], options: Sequence[str], output: Path
) -> dict[str, Any]:
    """The metrics of a run below `output`, with its `folder`. A finished one is not repeated."""
    folder = output / ("_".join(options).replace("/", "-") or "default")
    if not (folder / "metrics.json").exists():
        start = time.perf_counter()
        run_command(command, *data, *options, f"output_dir={folder}", "overwrite=true")
        print(f"{folder} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return json.loads((folder / "metrics.json").read_text()) | {"folder": folder}


def load_run(run: Mapping[str, Any]) -> suc_torch.Model:
    model = suc_torch.load(run["folder"])
    assert isinstance(model, suc_torch.Model)
    return model


def measured(*arguments: str) -> list[str]:
    """A command that runs `suc`, and then prints the peak memory of its largest process, in GB.

    A small program stands between, since a child's peak would start at this program's own.
    """
    unit = 1e9 if sys.platform == "darwin" else 1e9 / 1024
    program = (
        "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:], stdout=sys.stderr);"
        f"print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / {unit})"
    )
    return [sys.executable, "-c", program, SUC, *arguments]
