"""Emissions on disk, so that each recording is heard once."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.data.audio import Audio
from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, located
from suc_torch.files import replacing
from suc_torch.progress import track


def with_emissions(
    utterances: Sequence[Utterance], model: AcousticModel, cache_dir: Path
) -> list[Utterance]:
    """Add emissions to the utterances that have only audio."""
    heard = list(utterances)
    recordings = {i: u.source for i, u in enumerate(utterances) if isinstance(u.source, Audio)}
    for index, audio in track(recordings.items(), "Listening"):
        with located(heard[index].origin):
            emissions = cached_emissions(audio, model, cache_dir)
        heard[index] = replace(heard[index], emissions=emissions)
    return heard


def cached_emissions(audio: Audio, model: AcousticModel, cache_dir: Path) -> Emissions:
    """The key is the samples and the model's revision, so a renamed file is not heard again."""
    waveform = audio.load()
    key = hashlib.sha256(f"{waveform.sample_rate}:".encode() + waveform.samples.tobytes())
    path = cache_dir / "emissions" / model.revision[:16] / f"{key.hexdigest()[:32]}.npy"
    emissions = Emissions(path, model.alphabet)
    try:
        emissions.load()
    except InputError:  # Missing or damaged.
        with replacing(path) as scratch:
            np.save(scratch, model(waveform).load())
    return emissions
