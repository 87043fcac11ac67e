"""Running `suc` as users do."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SUC = str(Path(sys.executable).with_name("suc"))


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
