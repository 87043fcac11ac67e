"""The acoustic model's output on disk, so that each recording is heard once."""

import hashlib
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.hearing import Hearing
from suc_torch.data.audio import Audio
from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import Hypothesis, Utterance
from suc_torch.errors import located
from suc_torch.files import replacing
from suc_torch.progress import track

# Part of each key: change it whenever the same model would hear a recording differently.
VERSION = 1


def hear_all(
    utterances: Sequence[Utterance], model: AcousticModel, cache_dir: Path
) -> list[Utterance]:
    """Run the acoustic model on the utterances that have only a recording."""
    heard = list(utterances)
    recordings = {i: u.source for i, u in enumerate(utterances) if isinstance(u.source, Audio)}
    for index, audio in track(recordings.items(), "Listening"):
        with located(heard[index].origin):
            heard[index] = _hear(audio, model, cache_dir).added_to(heard[index])
    return heard


def _hear(audio: Audio, model: AcousticModel, cache_dir: Path) -> Hearing:
    """The key is the samples and the model's revision, so a renamed file is not heard again."""
    waveform = audio.load()
    language = "" if model.alphabet else model.language
    key = hashlib.sha256(f"{VERSION} {language} {waveform.sample_rate} ".encode())
    key.update(waveform.samples.tobytes())
    path = cache_dir / "heard" / model.revision[:16] / f"{key.hexdigest()[:32]}.npz"
    try:
        return _read(path, model)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):  # Missing or damaged.
        with replacing(path) as scratch:
            np.savez(scratch, **_as_arrays(model(waveform)))
        return _read(path, model)


def _as_arrays(hearing: Hearing) -> dict[str, Any]:
    if isinstance(hearing.words, Emissions):
        return {"states": hearing.states, "log_probs": hearing.words.load()}
    texts, scores = zip(*(hypothesis[:2] for hypothesis in hearing.words), strict=True)
    return {"states": hearing.states, "texts": texts, "scores": scores}


def _read(path: Path, model: AcousticModel) -> Hearing:
    with path.open("rb") as file:
        arrays = dict(np.lib.npyio.NpzFile(file))  # Reading checks each array's CRC.
    if model.alphabet:  # Emissions stay on disk, so memory does not grow with hours of audio.
        return Hearing(Emissions(path, model.alphabet, "log_probs"), arrays["states"])
    nbest = list(map(Hypothesis, arrays["texts"].tolist(), arrays["scores"].tolist()))
    return Hearing(nbest, arrays["states"])
