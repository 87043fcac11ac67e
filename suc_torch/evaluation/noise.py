"""How a model's errors grow with noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from suc_torch.data.audio import Audio
from suc_torch.data.augmentation import Noise
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.evaluation.metrics import Scores, evaluate
from suc_torch.model.model import Model
from suc_torch.progress import in_chunks

RECORDINGS_AT_ONCE = 64


def scores_in_noise(model: Model, rows: Sequence[Utterance], noise: Noise, snr: float) -> Scores:
    """A row gets the same stretch of noise at every `snr`, which is in decibels."""

    def noisy(number: int) -> Utterance:
        waveform = noise.added_to(rows[number].waveform(), snr, np.random.default_rng(number))
        return replace(rows[number], audio=Audio.of(waveform))

    recognised = []
    for numbers in in_chunks(range(len(rows)), RECORDINGS_AT_ONCE, f"At {snr:g} dB"):
        heard = model.recogniser(list(map(noisy, numbers)))
        recognised += [replace(each, audio=None) for each in heard]
    return evaluate(model, rows, recognised).scores


def check_takes_noise(rows: Sequence[Utterance]) -> None:
    for row in rows:
        if not isinstance(row.source, Audio):
            raise InputError(
                f"{row.origin}: snr= adds noise to recordings, and this row is not one"
            )
