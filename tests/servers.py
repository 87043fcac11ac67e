"""The service on a port of its own, as `suc serve` sets it up."""

import io
import socket
import threading
import time
from contextlib import contextmanager

import httpx2
import numpy as np
import soundfile
import uvicorn

from suc_torch.serving.server import SETTINGS
from tests.builders import tone

# Only a failing test waits this long.
GIVE_UP_SECONDS = 30


@contextmanager
def served(app):
    """Yields the server and a client of it."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, **SETTINGS))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx2.Client(base_url=url, timeout=GIVE_UP_SECONDS, trust_env=False) as client:
                yield server, client
        finally:
            server.should_exit = True
            thread.join()


def eventually(condition):
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def recording(seconds, rate=16_000, kind="WAV", channels=1):
    content = io.BytesIO()
    soundfile.write(content, np.tile(tone(seconds, rate)[:, None], channels), rate, format=kind)
    return content.getvalue()
