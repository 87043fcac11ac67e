"""Rebuild the tables of docs/speed.md.

    python -m benchmarks.speed DATA [--tables decoding recordings adapting lists start]

DATA holds a folder of manifests for each of atis-emissions, clinc150, dstc2 and fsdd.
"""

import argparse
from pathlib import Path

from benchmarks.speed import adapting, decoding, lists, recordings

TABLES = {
    "decoding": decoding.tables,
    "recordings": recordings.table,
    "adapting": adapting.table,
    "lists": lists.table,
    "start": lists.start_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks/speed"))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    for table in arguments.tables:
        TABLES[table](arguments.data, arguments.output)


if __name__ == "__main__":
    main()
