"""A bounded queue whose work is done off the event loop, a batch at a time."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from suc_torch.errors import InputError, each_or_fault
from suc_torch.serving.threads import Threads

MAX_WAITING_BYTES = 128 * 2**20
MAX_BATCH_SIZE = 16
# A batch ends with its slowest member, so the first is joined only by its like.
MAX_COST_RATIO = 3


class BusyError(Exception):
    """There is no room for the request now."""


@dataclass(eq=False)
class _Job[T]:
    item: T
    cost: float
    size: int
    turn: float
    outcome: asyncio.Future[Any]


class Lane[T, R]:
    """Jobs go in the order in which they would end if all the waiting ones shared the thread.

    So a cheap one overtakes costly ones, but only until they have waited their share.

    Args:
        places: How many may wait.
        batch_cost: Jobs are done together, which is faster, up to this cost in all.
    """

    def __init__(
        self,
        work: Callable[[Sequence[T]], Sequence[R]],
        threads: Threads,
        places: int,
        batch_cost: float = 0,
    ) -> None:
        self._work, self._threads = work, threads
        self._places, self._batch_cost = places, batch_cost
        self._waiting: list[_Job[T]] = []
        self._share_so_far = 0.0
        self._runner: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    async def answer(self, item: T, cost: float, size: int) -> R | InputError:
        """Cancelling this drops the job, unless it has begun. `size` is in bytes.

        A fault is returned: raising it would tie the item up in a cycle with the traceback.
        """
        held = sum(job.size for job in self._waiting)
        if len(self._waiting) >= self._places or (held and held + size > MAX_WAITING_BYTES):
            raise BusyError
        job = _Job(item, cost, size, self._share_so_far + cost, asyncio.Future())
        self._waiting.append(job)
        if self._runner is None:
            self._runner = asyncio.create_task(self._run())
        try:
            return await job.outcome
        finally:
            if job in self._waiting:
                self._waiting.remove(job)

    async def _run(self) -> None:
        try:
            while self._waiting:
                await self._run_batch(self._take_batch())
        finally:
            self._runner = None

    def _take_batch(self) -> list[_Job[T]]:
        first, *others = sorted(self._waiting, key=lambda job: job.turn)
        batch, cost = [first], first.cost
        for job in others:
            if len(batch) == MAX_BATCH_SIZE or cost + job.cost > self._batch_cost:
                break
            if job.cost <= MAX_COST_RATIO * first.cost:
                batch.append(job)
                cost += job.cost
        self._share_so_far += cost / len(self._waiting)
        self._waiting = [job for job in self._waiting if job not in batch]
        return batch

    async def _run_batch(self, batch: list[_Job[T]]) -> None:
        items = [job.item for job in batch]
        try:
            results = await asyncio.wrap_future(self._threads.start(self._each_result, items))
        except Exception as error:  # Or the requests would wait for ever.
            for job in batch:
                if not job.outcome.cancelled():
                    job.outcome.set_exception(error)
            return
        for job, result in zip(batch, results, strict=True):
            if not job.outcome.cancelled():
                job.outcome.set_result(result)

    def _each_result(self, items: Sequence[T]) -> list[R | InputError]:
        # A fault is made anew, without the traceback that holds whatever was decoded.
        return [
            type(result)(*result.args) if isinstance(result, InputError) else result
            for result in each_or_fault(self._work, items)
        ]
