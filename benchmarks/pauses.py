"""A copy of a corpus with line noise before, under and after each recording."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from suc_torch.data.audio import Audio
from suc_torch.data.labelled import read_labelled
from suc_torch.data.manifest import manifest_row
from suc_torch.files import buffering, write_json_lines

SECONDS_BEFORE, SECONDS_AFTER = 1.5, 2.5
SIGNAL_TO_NOISE_DB = 35


def build(manifests: dict[str, Path], folder: Path) -> None:
    for split, rows in read_labelled(manifests).items():
        copies = []
        for number, row in enumerate(rows):
            speech, rate = row.waveform()
            padded = np.pad(speech, (round(SECONDS_BEFORE * rate), round(SECONDS_AFTER * rate)))
            level = np.sqrt(np.mean(speech**2)) * 10 ** (-SIGNAL_TO_NOISE_DB / 20)
            noisy = padded + level * np.random.default_rng(number).normal(size=len(padded))
            with buffering(path := folder / split / f"{number}.flac") as content:
                soundfile.write(content, noisy.astype(np.float32), rate, format="FLAC")
            copies.append(manifest_row(replace(row, audio=Audio(path))))
        write_json_lines(folder / f"{split}.jsonl", copies)
