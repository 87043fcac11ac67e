"""WS /stream: live calls."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect, status

from suc_torch.asr.turns import Turn, TurnFinder
from suc_torch.data.audio import Samples
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.model.explanation import Answer
from suc_torch.model.model import Model
from suc_torch.model.stream import HeadStart
from suc_torch.serving.bodies import Query
from suc_torch.serving.lanes import MAX_WAITING_BYTES, BusyError
from suc_torch.serving.messages import CallState
from suc_torch.serving.metrics import Metrics
from suc_torch.serving.service import Service

MAX_CALLS = 128
# For a message from the client, or for it to read one of ours.
PATIENCE_SECONDS = 60.0
# The detector hears this many samples before the other calls get their turn.
SAMPLES_AT_ONCE = 4000

# Takes a request, its answer, the endpoint, and when the wait for that answer began.
Record = Callable[[Utterance, Answer, str, float], Awaitable[None]]


class Calls:
    """The calls in progress. Their turns wait in the same lanes as uploads."""

    def __init__(self, service: Service, metrics: Metrics, record: Record) -> None:
        self.service, self.record, self._metrics = service, record, metrics
        self._calls: set[_Call] = set()
        self.held_bytes = 0
        metrics.streams.set_function(lambda: len(self._calls))

    async def take(self, socket: WebSocket) -> None:
        call = _Call(self, socket)
        with suppress(WebSocketDisconnect):
            await socket.accept()
            try:
                if len(self._calls) >= MAX_CALLS:
                    raise BusyError
                self._calls.add(call)
                await call.run()
            except InputError as error:
                await self._refuse(socket, status.WS_1008_POLICY_VIOLATION, str(error))
            except BusyError:
                await self._refuse(socket, status.WS_1013_TRY_AGAIN_LATER, "there is no room now")
            except TimeoutError:
                await self._refuse(socket, status.WS_1008_POLICY_VIOLATION, "the call has stalled")
            finally:
                self._calls.discard(call)
                call.release()

    async def _refuse(self, socket: WebSocket, code: int, detail: str) -> None:
        self._metrics.refusals.labels(code).inc()
        with suppress(TimeoutError, RuntimeError):  # It may be closed already.
            async with asyncio.timeout(1):
                await socket.send_json({"detail": detail})
                await socket.close(code)


class _Call:
    """Nothing more is read while an ended turn waits, so a fast client is held back."""

    def __init__(self, calls: Calls, socket: WebSocket) -> None:
        self._calls, self._socket, self._state = calls, socket, CallState()
        self._turns: TurnFinder | None = None
        self._head_start = HeadStart(lambda request: asyncio.create_task(self._predict(request)))
        self._held_bytes = 0

    async def run(self) -> None:
        model, state = self._calls.service.model, self._state
        if not isinstance(model, Model):
            raise InputError("this is a rescoring model, which takes no calls")
        state.set(self._socket.query_params)
        checked = None
        while not state.has_stopped:
            if state.labels is not checked:
                model.are_open((checked := state.labels) or ())
            async with asyncio.timeout(PATIENCE_SECONDS):
                message = await self._socket.receive()
            if message["type"] == "websocket.disconnect":
                return
            content = message.get("bytes")
            explained = state.explain
            samples = state.read(message["text"] if content is None else content)
            if state.explain != explained:
                self._head_start.drop()
            await self._hear(samples)
        for turn in self._turns.finish() if self._turns else ():
            await self._answer(turn)
        await self._socket.close()

    def release(self) -> None:
        self._head_start.drop()
        self._hold(0)

    async def _hear(self, samples: Samples) -> None:
        for start in range(0, len(samples), SAMPLES_AT_ONCE):
            if self._turns is None:
                state = self._state
                self._turns = TurnFinder(
                    state.sample_rate, state.pause, self._calls.service.max_seconds
                )
            for turn in self._turns.feed(samples[start : start + SAMPLES_AT_ONCE]):
                await self._answer(turn)
            self._hold(self._turns.held_bytes)
            await asyncio.sleep(0)

    async def _answer(self, turn: Turn) -> None:
        if not (job := self._head_start.take(turn, self._state.context, self._state.labels)):
            return
        since = time.perf_counter()
        request, result = await job
        if isinstance(result, Exception):
            raise result
        async with asyncio.timeout(PATIENCE_SECONDS):
            await self._socket.send_json(result)
        await self._calls.record(request, result, "stream", since)

    async def _predict(self, request: Utterance) -> tuple[Utterance, Answer | Exception]:
        """A head start may never be awaited, so it raises no refusal."""
        try:
            return request, await self._calls.service.predict(Query(request, self._state.explain))
        except BusyError:
            return request, BusyError()

    def _hold(self, size: int) -> None:
        """When all the calls together hold too much, those with more than their share go."""
        self._calls.held_bytes += size - self._held_bytes
        self._held_bytes = size
        if self._calls.held_bytes > MAX_WAITING_BYTES and size > MAX_WAITING_BYTES / MAX_CALLS:
            raise BusyError
