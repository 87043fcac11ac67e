"""Bounds on what clients can hold without finishing a request.

Uvicorn times only the idleness between requests. Its `limit_concurrency` accepts any number of
connections and then refuses every request, so silent ones would lock out everyone else.
Here the client that stalls gives way to the one that has just come.
"""

import asyncio
import json
from http import HTTPStatus

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

# More than all the lanes and the live calls hold, so that there is always one to drop.
MAX_CONNECTIONS = 780
# For all the unfinished uploads together. Small ones are never dropped to keep to it.
MAX_ARRIVING_BYTES = 128 * 2**20
SMALL_UPLOAD_BYTES = 2**16
# A request may fall this far behind the slowest pace, and take this long in all.
PATIENCE_SECONDS = 10.0
MIN_BYTES_PER_SECOND = 1000
MAX_UPLOAD_SECONDS = 300.0
RETRY_AFTER_SECONDS = 5


class BoundedConnection(H11Protocol):
    """The app sees a dropped client as one that has gone."""

    _since: float
    _due: float
    _held_bytes: int

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()
        self._check_pace()
        if len(self.connections) > MAX_CONNECTIONS:
            oldest = min(self._unfinished(), key=lambda each: each._since)
            oldest._drop(HTTPStatus.SERVICE_UNAVAILABLE, "there are too many connections")

    def data_received(self, data: bytes) -> None:
        if self._has_whole_request():
            # Uvicorn would buffer pipelined requests without limit. HTTP has them sent again.
            self.cycle.keep_alive = False
            return
        if self.conn.our_state is not h11.DONE:  # The rest of a refused body is thrown away.
            self._held_bytes += len(data)
        self._due = min(
            self._due + len(data) / MIN_BYTES_PER_SECOND,
            self.loop.time() + PATIENCE_SECONDS,
            self._since + MAX_UPLOAD_SECONDS,
        )
        super().data_received(data)
        if self._held_bytes > SMALL_UPLOAD_BYTES:
            self._make_room()

    def on_response_complete(self) -> None:
        self._expect_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        if self._waits_for_client() and self._held_bytes:
            self._drop(HTTPStatus.SERVICE_UNAVAILABLE, "the service is stopping")
        else:
            super().shutdown()

    def _expect_request(self) -> None:
        self._held_bytes = 0
        self._since = self.loop.time()
        self._due = self._since + PATIENCE_SECONDS

    def _has_whole_request(self) -> bool:
        return bool(self.cycle) and not (self.cycle.more_body or self.cycle.response_complete)

    def _waits_for_client(self) -> bool:
        """Either to send a request, or to read the answers that it has been sent."""
        return not self._has_whole_request() or self.flow.write_paused

    def _unfinished(self) -> list[BoundedConnection]:
        ours = (each for each in self.connections if isinstance(each, BoundedConnection))
        return [each for each in ours if each._waits_for_client()]

    def _check_pace(self) -> None:
        if self not in self.connections:  # It has been dropped, or has become a WebSocket.
            return
        if self._waits_for_client() and self.loop.time() > self._due:
            self._drop(HTTPStatus.REQUEST_TIMEOUT, "the request arrived too slowly")
        else:
            self._next_check = self.loop.call_later(PATIENCE_SECONDS / 10, self._check_pace)

    def _make_room(self) -> None:
        """Drop the uploads that have held the most for the longest."""
        uploads = [each for each in self._unfinished() if each._held_bytes > SMALL_UPLOAD_BYTES]
        now = self.loop.time()
        while sum(each._held_bytes for each in uploads) > MAX_ARRIVING_BYTES:
            worst = max(uploads, key=lambda each: each._held_bytes * (now - each._since))
            worst._drop(HTTPStatus.SERVICE_UNAVAILABLE, "too many uploads are unfinished")
            uploads.remove(worst)

    def _drop(self, status: HTTPStatus, detail: str) -> None:
        # An idle client would take this for the answer to its next request.
        if self._held_bytes and self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            self.transport.write(_last_response(status, detail))
        self.connections.discard(self)
        self.transport.abort()  # `close` would wait for the client to read.


def _last_response(status: HTTPStatus, detail: str) -> bytes:
    body = json.dumps({"detail": detail})
    lines = [
        f"HTTP/1.1 {status.value} {status.phrase}",
        "content-type: application/json",
        f"content-length: {len(body)}",
        f"retry-after: {RETRY_AFTER_SECONDS}",
        "connection: close",
    ]
    return "\r\n".join([*lines, "", body]).encode()
