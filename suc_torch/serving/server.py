"""Uvicorn, set up to keep the service's bounds."""

import logging
import sys
from typing import Any

import uvicorn
from fastapi import FastAPI

from suc_torch.serving.bodies import MAX_TEXT_BYTES
from suc_torch.serving.connections import BoundedConnection

# Up to three backlogs are accepted before any is counted, and many systems allow 1,024 open files.
BACKLOG = 100
# Docker kills a container after 10 s.
SHUTDOWN_SECONDS = 8
# A short request gives up the interpreter at each of PyTorch's hundreds of operations, and beside
# a long one it would wait Python's usual 5 ms to get it back every time.
SWITCH_SECONDS = 0.0002

SETTINGS: dict[str, Any] = {
    "http": BoundedConnection,
    "ws": "websockets-sansio",
    "ws_max_size": MAX_TEXT_BYTES,
    # A small message could otherwise unpack to a large one.
    "ws_per_message_deflate": False,
    "backlog": BACKLOG,
    "timeout_graceful_shutdown": SHUTDOWN_SECONDS,
    "access_log": False,
}


def serve(app: FastAPI, host: str, port: int) -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    # Even with no access log, it would print each socket's URL, which can hold a `context`.
    logging.getLogger("uvicorn.error").addFilter(lambda each: '"WebSocket ' not in str(each.msg))
    uvicorn.run(app, host=host, port=port, **SETTINGS)
