"""Rebuild the GPU table of docs/scale.md. It needs no network.

The acoustic models are untrained, at their real sizes, and the data is generated.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np
import soundfile
import torch

from benchmarks import generated
from benchmarks.checkpoints import write_parakeet, write_wav2vec2
from benchmarks.passes import pass_seconds
from benchmarks.speed.timing import median_seconds, timed
from benchmarks.tables import heading, row
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.data.audio import Waveform

RATE, SYLLABLE_SECONDS = 16_000, 0.25
# The CPU gets fewer, so that the check stays short.
RECORDINGS = {"cpu": 32, "cuda": 512}
ADAPTED_ON = {"cpu": 16, "cuda": 128}
TIMED_SINGLY = 9
LISTS, CLASSES = 8000, 500
DEVICES = ("cpu", "cuda")


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("error: PyTorch finds no CUDA device")
    heading("", f"{torch.get_num_threads()} CPU cores", torch.cuda.get_device_name(), "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        folder, pairs = Path(scratch), list(map("".join, product(ascii_lowercase, repeat=2)))
        pieces = [*pairs, *(f"▁{pair}" for pair in pairs[:320])]
        checkpoints = {
            "wav2vec2": write_wav2vec2(folder / "wav2vec2"),
            "Parakeet": write_parakeet(folder / "parakeet", pieces),
        }
        for name, checkpoint in checkpoints.items():
            rates, latencies = zip(*(_listening(checkpoint, each) for each in DEVICES), strict=True)
            _compare(f"{name} in bulk, × real time", *rates)
            row(f"{name} singly, median ms", *latencies, latencies[0] / latencies[1])
        _compare("Joint training, lists a second", *map(_training, DEVICES))
        for name, checkpoint in checkpoints.items():
            rates = tuple(_adapting(checkpoint, device, folder) for device in DEVICES)
            _compare(f"`recipe=adapt` with {name}, × real time", *rates)


def _compare(name: str, on_cpu: float, on_gpu: float) -> None:
    row(name, on_cpu, on_gpu, on_gpu / on_cpu)


def _recordings(count: int) -> list[Waveform]:
    """From 1 to 6 seconds long."""
    random = np.random.default_rng(0)

    def syllable() -> np.ndarray:
        formants = random.uniform((300, 900, 2400), (800, 2200, 3000)).tolist()
        return generated.vowel(SYLLABLE_SECONDS, RATE, random.uniform(90, 220), formants)

    sizes = random.integers(4, 25, count)
    return [Waveform(np.concatenate([syllable() for _ in range(size)]), RATE) for size in sizes]


def _duration(recordings: list[Waveform]) -> float:
    return sum(len(each.samples) for each in recordings) / RATE


def _listening(checkpoint: Path, device: str) -> tuple[float, float]:
    """With the voice detector. No timed recording has been heard before."""
    model, count = AcousticModel(str(checkpoint)), RECORDINGS[device]
    model.to(device)
    recordings = _recordings(TIMED_SINGLY + 2 * count)
    singly, first, second = (
        recordings[:TIMED_SINGLY],
        recordings[-count:],
        recordings[TIMED_SINGLY:-count],
    )
    list(model.transcribe_all(first))
    seconds = timed(lambda: list(model.transcribe_all(second)))[1]
    return _duration(second) / seconds, 1000 * median_seconds(model, singly)


def _training(device: str) -> float:
    language = generated.Language(CLASSES)
    rows = list(map(language.with_list, language.rows(LISTS)))
    options = ["embedding=null", "recipe.experts=false", f"trainer.accelerator={device}"]
    return LISTS / pass_seconds(rows, [*options, "classifier.passes=1"], passes=2)


def _adapting(checkpoint: Path, device: str, folder: Path) -> float:
    recordings = _recordings(ADAPTED_ON[device])
    rows: list[dict[str, Any]] = list(generated.Language(2).rows(len(recordings)))
    for each, recording in zip(rows, recordings, strict=True):
        each["audio"] = folder / f"{each['id']}.wav"
        soundfile.write(each["audio"], *recording)
    options = ["recipe=adapt", "embedding=null", f"acoustic_model={checkpoint}"]
    # An untrained network is unsure of every frame, which would only time the beam search.
    options += ["decoder.beam_size=20", f"cache_dir={folder}", f"trainer.accelerator={device}"]
    return _duration(recordings) / pass_seconds(rows, options, passes=2)


if __name__ == "__main__":
    main()
