"""`suc serve` under hostile traffic, with its memory capped. Linux only.

    python -m benchmarks.service_load MODEL_DIR RECORDINGS

RECORDINGS is a folder of speech. During each mix, one more client sends a list, a second of
speech and GET /health in turn.
"""

import argparse
import asyncio
import io
import json
import random
import resource
import socket
import statistics
import string
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import IO, Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from benchmarks.tables import heading, row

MIB = 2**20
# What docs/service.md promises, above the memory of the idle service.
ALLOWANCE_MIB = 3072
MIX_SECONDS = 8
# This mix goes on until one of its own is answered, to show that they do not starve.
LONGEST = "2 minutes of speech"
RETRY_SECONDS = 1
OPEN_FILES = 1024
HEALTH = b"GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n"
SERVE = "from suc_torch.commands.main import main; main()"

# Given the port, it makes one request and returns the status, or "closed".
Client = Callable[[int], Awaitable[str]]


def post(body: bytes, kind: str = "application/octet-stream", missing: int = 0) -> bytes:
    head = f"POST /predict HTTP/1.1\r\nhost: localhost\r\ncontent-type: {kind}\r\n"
    return f"{head}content-length: {len(body) + missing}\r\n\r\n".encode() + body


def post_json(**fields: Any) -> bytes:
    return post(json.dumps(fields).encode(), "application/json")


def post_form(content: bytes) -> bytes:
    head = b'--edge\r\ncontent-disposition: form-data; name="audio"; filename="a"\r\n\r\n'
    return post(head + content + b"\r\n--edge--\r\n", "multipart/form-data; boundary=edge")


def encoded(samples: NDArray[Any], rate: int, kind: str = "FLAC") -> bytes:
    content = io.BytesIO()
    soundfile.write(content, samples, rate, format=kind)
    return content.getvalue()


def silence(seconds: int, rate: int, channels: int = 1) -> bytes:
    content = io.BytesIO()
    with soundfile.SoundFile(content, "w", rate, channels, format="FLAC") as sound:
        for _ in range(seconds):
            sound.write(np.zeros((rate, channels), np.int16))
    return content.getvalue()


def joined_speech(folder: Path, seconds: int) -> tuple[NDArray[Any], int]:
    pieces: list[NDArray[Any]] = []
    for path in cycle(sorted(folder.iterdir())):
        samples, rate = soundfile.read(path, always_2d=True)
        pieces.append(samples[:, 0])
        if sum(map(len, pieces)) >= seconds * rate:
            break
    return np.concatenate(pieces)[: seconds * rate], rate


def gibberish(hypotheses: int, words: int) -> list[str]:
    letters = partial(random.Random(0).choices, string.ascii_lowercase, k=5)
    return [" ".join("".join(letters()) for _ in range(words)) for _ in range(hypotheses)]


async def send(request: bytes, port: int, trickle: bool = False) -> str:
    # A bare socket, since a stream would copy each large upload and lose an early answer.
    loop = asyncio.get_running_loop()
    with closing(socket.socket()) as connection, suppress(ConnectionError):
        connection.setblocking(False)
        await loop.sock_connect(connection, ("127.0.0.1", port))
        with suppress(ConnectionError):
            await loop.sock_sendall(connection, request)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(1 if trickle else None):
                    return (await loop.sock_recv(connection, 2**16))[9:12].decode() or "closed"
            await loop.sock_sendall(connection, b"0")
    return "closed"


async def send_and_leave(request: bytes, port: int) -> str:
    with suppress(TimeoutError):
        return await asyncio.wait_for(send(request, port), 0.5)
    return "left"


def clients(count: int, request: bytes, **options: Any) -> list[Client]:
    return [partial(send, request, **options)] * count


def make_traffic(recordings: Path) -> tuple[dict[str, bytes], dict[str, list[Client]]]:
    """The short requests that are timed, and the clients of each mix."""
    speech, rate = joined_speech(recordings, 120)
    long = post_form(encoded(speech, rate))
    short = {
        "List": post_json(nbest=gibberish(10, 8)),
        "1 s": post_form(encoded(speech[:rate], rate, "WAV")),
        "Health": HEALTH,
    }
    hostile: dict[str, list[Client]] = {
        "Too long": clients(4, post_form(silence(1800, 8000)))
        + clients(4, post(silence(120, 384_000, 8))),
        LONGEST: clients(48, long),
        "6 and 30 s of speech": clients(16, post(encoded(speech[: 6 * rate], rate)))
        + clients(80, post(encoded(speech[: 30 * rate], rate))),
        "Costly JSON": clients(24, post_json(nbest=gibberish(1000, 170)))
        + clients(24, post_json(nbest=gibberish(20, 8000))),
        "Large when decoded": clients(24, post(silence(30, 384_000)))
        + clients(24, post(silence(120, 48_000, 2))),
        "60 MiB forms": clients(8, post_form(bytes(60 * MIB))),
        "Stalled uploads": clients(20, post(bytes(60 * MIB), missing=1))
        + clients(100, post(b"", missing=MIB), trickle=True),
        "Unfinished headers": clients(1000, b"POST /predict HTTP/1.1\r\n"),
        "Clients that leave": [partial(send_and_leave, long)] * 16,
    }
    ordinary = {
        "None": [],
        "Ordinary": clients(32, short["List"]) + clients(32, short["1 s"]),
    }
    everything = [client for mix in hostile.values() for client in mix]
    return short, {**ordinary, **hostile, "All the hostile ones": everything}


async def repeat(client: Client, port: int, statuses: Counter[str]) -> None:
    while True:
        statuses[status := await client(port)] += 1
        if status != "200":
            await asyncio.sleep(RETRY_SECONDS)


async def run_mix(
    mix: Sequence[Client], short: dict[str, bytes], port: int, until_answered: bool
) -> list[str]:
    """The median and the longest time of each short request, its failures, and the mix's fate."""
    statuses: Counter[str] = Counter()
    tasks = [asyncio.create_task(repeat(client, port, statuses)) for client in mix]
    times: dict[str, list[float]] = {name: [] for name in short}
    failures, end = 0, time.perf_counter() + MIX_SECONDS
    await asyncio.sleep(1)
    while time.perf_counter() < end or (until_answered and not statuses["200"]):
        for name, request in short.items():
            start = time.perf_counter()
            failures += await send(request, port) != "200"
            times[name].append(1000 * (time.perf_counter() - start))
        await asyncio.sleep(0.1)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    # This shares a lane with the longest requests, so it ends after whatever the mix has left.
    await asyncio.sleep(0.5)
    await send(post_json(nbest=["a " * 200] * 1000), port)
    return [
        *(f"{statistics.median(each):,.0f} / {max(each):,.0f}" for each in times.values()),
        str(failures),
        ", ".join(f"{status}: {count:,}" for status, count in sorted(statuses.items())),
    ]


def memory_mib(pid: int, name: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:")) // 1024


def cap(pid: int) -> int:
    """Make every allocation past the allowance fail, and check that this kernel does so."""
    trial = "import resource as r; r.setrlimit(r.RLIMIT_DATA, (2**27, 2**27)); bytearray(2**28)"
    tried = subprocess.run([sys.executable, "-c", trial], capture_output=True, check=False)
    if b"MemoryError" not in tried.stderr:
        sys.exit("this system does not enforce RLIMIT_DATA")
    limit = memory_mib(pid, "VmData") + ALLOWANCE_MIB
    resource.prlimit(pid, resource.RLIMIT_DATA, (limit * MIB, limit * MIB))
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    return limit


async def measure(server: subprocess.Popen[bytes], port: int, recordings: Path) -> None:
    short, mixes = make_traffic(recordings)
    while await send(HEALTH, port) != "200":
        if server.poll() is not None:
            return
        await asyncio.sleep(0.2)
    await send(short["1 s"], port)  # A model of lists loads its acoustic model only now.
    idle = memory_mib(server.pid, "VmRSS")
    print(f"Idle: {idle:,} MiB resident. Data segment capped at {cap(server.pid):,} MiB.")
    times = (f"{name}, median / worst ms" for name in short)
    heading("Other traffic", *times, "Failed", "The others' answers", "Peak MiB over idle")
    for name, mix in mixes.items():
        Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # Forgets the peak.
        cells = await run_mix(mix, short, port, until_answered=name == LONGEST)
        row(name, *cells, f"{memory_mib(server.pid, 'VmHWM') - idle:,}")
    stalled = asyncio.create_task(send(post(b"0", missing=1), port))
    await asyncio.sleep(0.5)
    start = time.perf_counter()
    server.terminate()
    server.wait()
    print(f"\nShutdown: {time.perf_counter() - start:.1f} s; a stalled upload got {await stalled}.")


def report_log(log: IO[str]) -> None:
    log.seek(0)
    complaints = [line for line in log if not line.startswith("INFO")]
    print(f"Lines in the log other than INFO: {len(complaints)}")
    sys.stderr.writelines(complaints[:50])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_dir", type=Path)
    parser.add_argument("recordings", type=Path)
    arguments = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = [f"model_dir={arguments.model_dir}", f"port={port}", "device=cpu"]
    command = [sys.executable, "-c", SERVE, "serve", *settings]
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stderr=log) as server:
        try:
            asyncio.run(measure(server, port, arguments.recordings))
        finally:
            server.kill()
            report_log(log)


if __name__ == "__main__":
    main()
