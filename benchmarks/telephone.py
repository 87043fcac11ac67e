"""A corpus of telephone calls with labels but no transcripts, in synthetic speech.

Twenty of CLINC150's classes are spoken, band-limited, mixed with noise and saved as 8 kHz µ-law.
Two voices speak the 2,000 training calls, and a third speaks the test calls.
"""

import random
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import butter, resample_poly, sosfilt

from suc_torch.data.corpus import sample
from suc_torch.data.labelled import read_labelled
from suc_torch.data.synthesis import HELD_OUT_VOICES, SAMPLE_RATE, Sound, synthesise
from suc_torch.data.text import Normaliser
from suc_torch.files import replacing, write_json_lines
from suc_torch.progress import track

CLASSES = 20
SIZES = {"train": 2000, "test": 400}
SPLIT_VOICES = {"train": Sound(), "test": Sound(HELD_OUT_VOICES)}
LINE_RATE = 8000
LINE_BAND_HERTZ = (300, 3400)
SIGNAL_TO_NOISE_DB = (5, 20)


def build(clinc: Path, folder: Path) -> None:
    """Write `train.jsonl`, `test.jsonl` and their recordings, unless they are there."""
    splits = read_labelled({split: clinc / f"{split}.csv" for split in SIZES})
    labels = random.Random(0).sample(sorted({row.label or "" for row in splits["train"]}), CLASSES)
    for split, rows in splits.items():
        chosen = sample([row for row in rows if row.label in labels], SIZES[split])
        for row in track(chosen, f"Speaking the {split} calls"):
            if not (path := folder / split / f"{row.id}.wav").exists():
                generator = np.random.default_rng(int(row.id))
                speech = synthesise(Normaliser()(row.text or ""), generator, SPLIT_VOICES[split])
                with replacing(path) as scratch:
                    soundfile.write(scratch, _over_the_line(speech, generator), LINE_RATE, "ULAW")
        manifest = [
            {"audio": f"{split}/{row.id}.wav", "label": row.label, "synthetic": True}
            for row in chosen
        ]
        write_json_lines(folder / f"{split}.jsonl", manifest)


def _over_the_line(speech: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    band = butter(4, LINE_BAND_HERTZ, "bandpass", fs=LINE_RATE, output="sos")
    narrow = sosfilt(band, resample_poly(speech, LINE_RATE, SAMPLE_RATE))
    noise = sosfilt(band, generator.normal(size=len(narrow)))
    level = narrow.std() / noise.std() * 10 ** (-generator.uniform(*SIGNAL_TO_NOISE_DB) / 20)
    return (narrow + level * noise).clip(-1, 1)
