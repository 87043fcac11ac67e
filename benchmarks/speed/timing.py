"""Timing by the clock, in this process and through `suc serve`."""

import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.runs import SUC

CLIENTS = 8
ROUNDS = 5
ITEMS_IN_A_TURN = 50

# A function, and the items to call it on.
Job = tuple[Callable[[Any], Any], Sequence[Any]]


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def median_seconds(work: Callable[[Any], Any], items: Iterable[Any]) -> float:
    return statistics.median(timed(lambda: work(item))[1] for item in items)  # noqa: B023


def in_turns(jobs: Sequence[Job]) -> list[float]:
    """The median seconds of a call in each job. Turns keep a machine's drift out of the ratios."""
    rounds = [[median_seconds(*job) for job in jobs] for _ in range(ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def total_in_turns(
    works: Sequence[Callable[[slice], Any]],
    items: int,
    clock: Callable[[], float] = time.perf_counter,
) -> list[float]:
    """The seconds that each takes over all the items, a slice at a time."""
    totals = [0.0] * len(works)
    for start in range(0, items, ITEMS_IN_A_TURN):
        for number, work in enumerate(works):
            before = clock()
            work(slice(start, start + ITEMS_IN_A_TURN))
            totals[number] += clock() - before
    return totals


def concurrent_seconds(work: Callable[[Any], Any], items: Iterable[Any]) -> float:
    with ThreadPoolExecutor(CLIENTS) as pool:
        return timed(lambda: list(pool.map(work, items)))[1]


@contextmanager
def serving(model_dir: Path) -> Iterator[Callable[..., Any]]:
    """Yields a function that posts to a fresh `suc serve`."""
    with client_of(model_dir) as client:
        yield lambda **body: client.post("/predict", **body).raise_for_status().json()


@contextmanager
def client_of(model_dir: Path) -> Iterator[httpx2.Client]:
    """Of a fresh `suc serve` on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [SUC, "serve", f"model_dir={model_dir}", f"port={port}", "device=cpu"]
    client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False)
    with subprocess.Popen(command) as server, client:
        try:
            while server.poll() is None:
                with suppress(httpx2.ConnectError):
                    client.get("/health")
                    break
                time.sleep(0.2)
            yield client
        finally:
            server.terminate()
