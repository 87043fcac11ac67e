"""Requests that arrive while the model is busy are answered together, which is faster."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Any

from suc_torch.data.utterance import Utterance
from suc_torch.errors import each_or_fault

# Few enough that the first of them is not kept waiting for long.
REQUESTS_AT_ONCE = 16


class RequestQueue:
    """Runs `predict_all` on `worker`, one thread off the event loop."""

    def __init__(
        self, predict_all: Callable[[Sequence[Utterance]], Sequence[Any]], worker: Executor
    ) -> None:
        self._predict_all, self._worker = predict_all, worker
        self._waiting: deque[tuple[Utterance, Future[Any]]] = deque()

    async def answer(self, utterance: Utterance) -> Any:
        future: Future[Any] = Future()
        self._waiting.append((utterance, future))
        self._worker.submit(self._answer_some)
        return await asyncio.wrap_future(future)

    def _answer_some(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), REQUESTS_AT_ONCE))]
        wanted = [pair for pair in taken if pair[1].set_running_or_notify_cancel()]
        results: Sequence[Any]
        try:
            results = each_or_fault(self._predict_all, [utterance for utterance, _ in wanted])
        except Exception as error:  # Or the requests would wait for ever.
            results = [error] * len(wanted)
        for (_, future), result in zip(wanted, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
