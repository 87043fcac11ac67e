"""Rebuild the tables of docs/speed.md.

    python -m benchmarks.speed DATA [--tables decoding recordings calls adapting lists start]

DATA holds a folder for each of atis-emissions, clinc150, coffee-orders, dstc2 and fsdd.
"""

from benchmarks.runs import run_tables
from benchmarks.speed import adapting, calls, decoding, lists, recordings

TABLES = {
    "decoding": decoding.tables,
    "recordings": recordings.table,
    "calls": calls.tables,
    "adapting": adapting.table,
    "lists": lists.table,
    "start": lists.start_table,
}


if __name__ == "__main__":
    run_tables(__doc__, TABLES, "speed")
