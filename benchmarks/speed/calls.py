"""Live calls, as µ-law at 8 kHz in frames of 20 ms, beside posting each finished turn."""

import asyncio
import io
import itertools
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from websockets.asyncio.client import connect

import suc_torch
from benchmarks.runs import CACHE, load_run, run_once
from benchmarks.speed.timing import client_of, median_seconds
from benchmarks.tables import heading, row
from suc_torch.asr.acoustic import DEFAULT_MODEL, STRONGER_MODEL
from suc_torch.asr.turns import TurnFinder
from suc_torch.data.audio import Samples
from suc_torch.data.labelled import read_labelled
from suc_torch.data.synthesis import with_speech

RATE, FRAME, DETECTOR_FRAME = 8000, 160, 256
# Between two requests, while the system speaks.
GAP_SECONDS, LINE_NOISE = 5.0, 0.0005
REQUEST_SECONDS = (2.7, 3.3)
TURNS_COMPARED, TURNS_TIMED, TURNS_UNDER_LOAD = 120, 8, 3
CALLS = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64)
SLOWEST_MS = 500


def tables(data: Path, output: Path) -> None:
    agreement_table(data, output)
    sentences = read_labelled({"test": data / "clinc150/test.csv"}, limit=100)["test"]
    spoken = (each.waveform().resampled(RATE) for each in with_speech(sentences, CACHE))
    requests = [
        each for each in spoken if REQUEST_SECONDS[0] < len(each) / RATE < REQUEST_SECONDS[1]
    ]
    for checkpoint in (DEFAULT_MODEL, STRONGER_MODEL):
        heading(f"{checkpoint}, 3 s requests (synthetic speech)", "Median ms", "95th percentile")
        _time(_coffee_run(data, output, checkpoint)["folder"], requests)


def agreement_table(data: Path, output: Path) -> None:
    heading(
        "In one long call",
        "Requests",
        "Found as one turn %",
        "Answered as predict does %",
        "predict, 9 ms later, as itself %",
    )
    digits = [f"data.{split}={data}/fsdd/{split}.csv" for split in ("train", "dev")]
    runs = {
        "fsdd/test.csv": run_once("train", digits, [], output / "digits"),
        "coffee-orders/dev.jsonl": _coffee_run(data, output, STRONGER_MODEL),
    }
    for manifest, run in runs.items():
        rows = read_labelled({"test": data / manifest}, limit=TURNS_COMPARED)["test"]
        row(
            manifest,
            f"{len(rows)}",
            *_agreement(load_run(run), [r.waveform().resampled(RATE) for r in rows]),
        )


def _coffee_run(data: Path, output: Path, checkpoint: str) -> dict[str, Path]:
    export = [f"data.train={data}/coffee-orders/dialogflow.zip"]
    return run_once("train", export, [f"acoustic_model={checkpoint}"], output / "coffee")


def _on_the_line(request: Samples) -> Samples:
    padded = np.pad(request, (RATE, round((GAP_SECONDS - 1) * RATE)))
    padded = padded[: len(padded) // DETECTOR_FRAME * DETECTOR_FRAME]
    return (padded + np.random.default_rng(len(padded)).normal(0, LINE_NOISE, len(padded))).astype(
        np.float32
    )


def _agreement(model: suc_torch.Model, requests: Sequence[Samples]) -> list[float]:
    """`predict` gets the whole stretch of the call: the request, and the silence around it."""

    def meaning(prediction: suc_torch.Prediction) -> object:
        return prediction.label, [(each["name"], each["value"]) for each in prediction.slots]

    stream, comparisons = model.stream(RATE), []
    for part in map(_on_the_line, requests):
        frames = np.split(part, range(FRAME, len(part), FRAME))
        answers = [each for each in map(stream.feed, frames) if each and each.reason != "no_speech"]
        if len(answers) == 1:
            whole, late = (meaning(model.predict(part[n:], sample_rate=RATE)) for n in (0, 75))
            comparisons.append((meaning(answers[0]) == whole, late == whole))
    return [100 * len(comparisons) / len(requests), *(100 * np.mean(comparisons, axis=0))]


def _time(model_dir: Path, requests: Sequence[Samples]) -> None:
    with client_of(model_dir) as client:
        url = f"ws://127.0.0.1:{client.base_url.port}/stream?sample_rate={RATE}&encoding=mulaw"
        turns = [_encoded(np.pad(each, RATE * 7 // 10), "WAV") for each in requests[:TURNS_TIMED]]
        client.post("/predict", content=turns[0]).raise_for_status()
        posted = median_seconds(lambda body: client.post("/predict", content=body), turns)
        row("Posting the finished turn", 1000 * posted, "")
        for calls in (1, *CALLS):
            turns_each = TURNS_TIMED if calls == 1 else TURNS_UNDER_LOAD
            delays = 1000 * np.array(asyncio.run(_calls(url, requests, calls, turns_each)))
            row(f"{calls} live call(s)", *np.percentile(delays, [50, 95]))
            if np.percentile(delays, 95) > SLOWEST_MS:
                return


async def _calls(url: str, requests: Sequence[Samples], calls: int, turns: int) -> list[float]:
    """They begin at random moments."""
    supply, starts = itertools.cycle(requests), np.random.default_rng(0).uniform(0, 8, calls)
    sounds = [np.concatenate([_on_the_line(next(supply)) for _ in range(turns)]) for _ in starts]
    plans = [(_encoded(each, "RAW"), _last_frames(each)) for each in sounds]
    results = await asyncio.gather(
        *(_call(url, *plan, start) for plan, start in zip(plans, starts, strict=True))
    )
    return [delay for each in results for delay in each]


def _last_frames(sound: Samples) -> list[int]:
    """The frame that ends each pause, as the service will find it."""
    raw = {"format": "RAW", "subtype": "ULAW", "samplerate": RATE, "channels": 1}
    heard, finder = (
        soundfile.read(io.BytesIO(_encoded(sound, "RAW")), dtype="float32", **raw)[0],
        TurnFinder(RATE),
    )
    frames = np.split(heard, range(FRAME, len(heard), FRAME))
    return [n for n, frame in enumerate(frames) for turn in finder.feed(frame) if turn.has_ended]


async def _call(url: str, sound: bytes, last_frames: list[int], wait: float) -> list[float]:
    await asyncio.sleep(wait)
    async with connect(url, proxy=None) as socket:
        start = time.perf_counter()

        async def speak() -> None:
            for number in range(len(sound) // FRAME):
                await asyncio.sleep(start + number * FRAME / RATE - time.perf_counter())
                await socket.send(sound[number * FRAME : (number + 1) * FRAME])

        speaking, delays = asyncio.create_task(speak()), []
        for number in last_frames:
            await socket.recv()
            delays.append(time.perf_counter() - start - number * FRAME / RATE)
        speaking.cancel()
    return delays


def _encoded(samples: Samples, container: str) -> bytes:
    soundfile.write(content := io.BytesIO(), samples.clip(-1, 1), RATE, "ULAW", format=container)
    return content.getvalue()
