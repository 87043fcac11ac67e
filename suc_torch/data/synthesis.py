"""Synthetic speech, for corpora that have only text."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from suc_torch.data.audio import Audio, Waveform
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError, require_extra
from suc_torch.files import buffering
from suc_torch.pretrained import cache_first
from suc_torch.progress import track

if TYPE_CHECKING:
    from piper_tts import PiperVoice

log = logging.getLogger(__name__)

VOICE_REPOSITORY = "rhasspy/piper-voices"
VOICES = (
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "en/en_US/john/medium/en_US-john-medium",
)
HELD_OUT_VOICES = ("en/en_GB/cori/high/en_GB-cori-high",)
SAMPLE_RATE = 16_000
# Taking the voice's output for audio of these rates shifts its pitch by up to 10%.
PLAYBACK_RATES = (20_000, 21_000, 22_000, 23_000, 24_000)
LENGTH_SCALES = (0.8, 1.15)
PAUSE_SECONDS = 0.1
# Part of each cache key: change it whenever the sound changes.
VERSION = 1

# Speaking and then recognising, as measured on two cores.
CHARACTERS_PER_MINUTE = 6000


class Sound(NamedTuple):
    """The voices to draw from, and the range of the signal-to-noise ratio, in decibels."""

    voices: tuple[str, ...] = VOICES
    snr: tuple[float, float] = (15.0, 35.0)


USUAL_SOUND = Sound()


def with_speech(
    utterances: Sequence[Utterance], cache_dir: Path, sound: Sound = USUAL_SOUND
) -> list[Utterance]:
    """Record the English text of each utterance that has only text. Its id decides the sound."""
    normalise = Normaliser()
    folder = cache_dir / "speech" / hashlib.sha256(repr(tuple(sound)).encode()).hexdigest()[:8]
    spoken, pending = list(utterances), {}
    for index, utterance in enumerate(utterances):
        if utterance.source is not None:
            continue
        text = normalise(utterance.text or "")
        key = hashlib.sha256(f"{VERSION}\n{utterance.id}\n{text}".encode()).hexdigest()[:32]
        path = folder / f"{key}.flac"
        spoken[index] = replace(utterance, audio=Audio(path), synthetic=True)
        if not _is_intact(path):
            pending[path] = text
    if pending:
        require_extra("piper_tts", "synth", "Making synthetic speech")
        log.info(
            "Making synthetic speech for %d sentences. With recognition, that takes about %d min "
            "on 2 cores, once; data.limit=100 gives a quick trial.",
            len(pending),
            1 + sum(map(len, pending.values())) // CHARACTERS_PER_MINUTE,
        )
    for path, text in track(pending.items(), "Speaking"):
        samples = synthesise(text, np.random.default_rng(int(path.stem, 16)), sound)
        with buffering(path) as content:
            soundfile.write(content, samples, SAMPLE_RATE, format="FLAC")
    return spoken


def _is_intact(path: Path) -> bool:
    try:
        Audio(path).load()
    except InputError:
        return False
    return True


def synthesise(
    text: str, random: np.random.Generator, sound: Sound = USUAL_SOUND
) -> NDArray[np.float64]:
    """Speech at SAMPLE_RATE, with a voice, a pace, a pitch and a noise level drawn at random."""
    from piper_tts import SynthesisConfig

    voice = _load_voice(sound.voices[int(random.integers(len(sound.voices)))])
    # Piper's own randomness cannot be seeded for each sentence, so it is switched off.
    style = SynthesisConfig(
        length_scale=random.uniform(*LENGTH_SCALES), noise_scale=0.0, noise_w_scale=0.0
    )
    pause = np.zeros(round(PAUSE_SECONDS * voice.config.sample_rate), np.float32)
    chunks = [chunk.audio_float_array for chunk in voice.synthesize(f"{text}.", style)]
    clean = np.concatenate([pause, *chunks, pause])
    speech = Waveform(clean, int(random.choice(PLAYBACK_RATES))).resampled(SAMPLE_RATE)
    noise_level = speech.std() * 10 ** (-random.uniform(*sound.snr) / 20)
    return 0.5 * (speech + random.normal(0, noise_level, len(speech)))


@cache
def _load_voice(name: str) -> PiperVoice:
    from piper_tts import PiperVoice

    weights, config = (
        cache_first(partial(hf_hub_download, VOICE_REPOSITORY, name + end), f"the voice {name}")
        for end in (".onnx", ".onnx.json")
    )
    return PiperVoice.load(weights, config)
