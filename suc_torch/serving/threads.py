"""Threads on which no work waits for other work."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import Any

import torch


class Threads:
    """One that lasts, and while that is busy, another for each piece of work.

    Each thread that uses PyTorch keeps a team of helpers until it ends, and OpenMP slows all the
    teams down while they outnumber the cores. So a quiet service must have only one.

    Args:
        cores: The size of each team; by default, as many as PyTorch uses.
    """

    def __init__(self, cores: int | None = None) -> None:
        self._cores = cores or torch.get_num_threads()
        self._lasting = self._new_thread()
        self._is_free = Lock()

    def start[R](self, work: Callable[..., R], *arguments: Any) -> Future[R]:
        if self._is_free.acquire(blocking=False):
            future = self._lasting.submit(work, *arguments)
            future.add_done_callback(lambda _: self._is_free.release())
            return future
        passing = self._new_thread()
        try:
            return passing.submit(work, *arguments)
        finally:
            passing.shutdown(wait=False)

    def _new_thread(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1, initializer=self._take_cores)

    def _take_cores(self) -> None:
        # A new thread takes the count that was last set in any other.
        if torch.get_num_threads() != self._cores:
            torch.set_num_threads(self._cores)
