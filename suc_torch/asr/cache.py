"""The acoustic model's output on disk, so that each recording is heard once."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.transcription import Transcription
from suc_torch.caching import Arrays, StoredArray, read_arrays, write_arrays
from suc_torch.data.audio import Audio
from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import Hypothesis, NBest, Utterance
from suc_torch.progress import in_chunks, track

# Part of each key: change it whenever the same model would hear a recording differently.
VERSION = 4
RECORDINGS_AT_ONCE = 128


def transcribe_all(
    utterances: Sequence[Utterance], model: AcousticModel, cache_dir: Path
) -> list[Utterance]:
    """Run the acoustic model on the utterances that have only a recording."""
    heard, missing = list(utterances), defaultdict(list)
    recordings = [row for row, each in enumerate(utterances) if isinstance(each.source, Audio)]
    for row in track(recordings, "Reading the cache"):
        path = _place(utterances[row], model, cache_dir)
        if arrays := read_arrays(path):
            heard[row] = _from_arrays(arrays, path, model).added_to(utterances[row])
        else:
            missing[path].append(row)
    for paths in in_chunks(list(missing), RECORDINGS_AT_ONCE, "Listening"):
        waveforms = (utterances[missing[path][0]].waveform() for path in paths)
        for path, transcription in zip(paths, model.transcribe_all(waveforms), strict=True):
            write_arrays(path, arrays := _as_arrays(transcription))
            for row in missing[path]:
                heard[row] = _from_arrays(arrays, path, model).added_to(utterances[row])
    return heard


def _place(utterance: Utterance, model: AcousticModel, cache_dir: Path) -> Path:
    """The key is the samples and the model's revision, so a renamed file is not heard again."""
    key = hashlib.sha256(f"{VERSION} {model.conditions} {utterance.fingerprint()}".encode())
    return cache_dir / "heard" / model.revision[:16] / f"{key.hexdigest()[:32]}.npz"


def _as_arrays(transcription: Transcription) -> dict[str, Any]:
    common = {"states": transcription.states, "voice": transcription.voice}
    if isinstance(transcription.words, Emissions):
        return common | {"log_probs": transcription.words.load()}
    texts, scores = zip(*(hypothesis[:2] for hypothesis in transcription.words), strict=True)
    return common | {"texts": texts, "scores": scores}


def _from_arrays(arrays: Arrays, path: Path, model: AcousticModel) -> Transcription:
    """The emissions and the states stay on disk, so memory does not grow with hours of audio."""
    words: Emissions | NBest
    if model.alphabet:
        words = Emissions(path, model.alphabet, "log_probs")
    else:
        words = list(
            map(Hypothesis, map(str, arrays["texts"]), map(float, arrays["scores"]), strict=True)
        )
    states = StoredArray(path, "states")
    return Transcription(words, states, float(arrays["voice"]), model.adapters.digest)
