"""Samples out of audio files."""

from contextlib import suppress
from typing import IO

import numpy as np
import soundfile
from numpy.typing import NDArray

from suc_torch.errors import InputError

MAX_SECONDS = 1800
MAX_CHANNELS = 8
# A recording may have as many samples as the longest one would in 48 kHz stereo.
SAMPLES_PER_SECOND = 2 * 48_000
UNKNOWN_LENGTH = 2**62
SAMPLE_RATES = range(4000, 384_001)
# FFmpeg also reads playlists, which would have it open whatever files and URLs they name.
FFMPEG_FORMATS = "aac,aiff,amr,au,flac,matroska,mov,mp3,nistsphere,ogg,wav,webm"
# Asterisk's files have no header, so the suffix tells their encoding and their rate.
HEADERLESS = {
    **dict.fromkeys((".ulaw", ".mulaw", ".ul", ".ulw", ".mu"), ("ULAW", 8000)),
    **dict.fromkeys((".alaw", ".al", ".alw"), ("ALAW", 8000)),
    ".gsm": ("GSM610", 8000),
    ".sln": ("PCM_16", 8000),
    ".sln44": ("PCM_16", 44_100),
    **{f".sln{khz}": ("PCM_16", 1000 * khz) for khz in (12, 16, 24, 32, 48, 96, 192)},
}
HEADER_MARKS = (b"RIFF", b".snd")

Samples = NDArray[np.float32]


class TooLongError(InputError):
    """A recording is past the limit of length."""


def read_samples(
    file: IO[bytes],
    offset: float = 0,
    duration: float | None = None,
    *,
    max_seconds: float = MAX_SECONDS,
    suffix: str = "",
) -> tuple[Samples, int]:
    """Returns the samples, shaped (time, channels), and their rate.

    Args:
        max_seconds: Judged by the header where that has a length, and otherwise while decoding.
        suffix: That of the file's name. It matters only if the file has no header.
    """
    with suppress(soundfile.LibsndfileError), _open(file, suffix) as sound:
        # Files that were written as streams do not say their length, and for MP3 it is guessed.
        if sound.format == "RAW" or (sound.format != "MP3" and 0 < sound.frames < UNKNOWN_LENGTH):
            return _read_with_libsndfile(sound, offset, duration, max_seconds), sound.samplerate
    file.seek(0)
    return _read_with_ffmpeg(file, offset, duration, max_seconds)


def check_size(
    length: int, channels: int, sample_rate: int, max_seconds: float = MAX_SECONDS
) -> None:
    if sample_rate not in SAMPLE_RATES:
        raise InputError(
            f"the sample rate must be {SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]} Hz, not {sample_rate}"
        )
    if channels > MAX_CHANNELS:
        raise InputError(f"it has {channels} channels; the limit is {MAX_CHANNELS}")
    seconds = max_seconds * min(1, SAMPLES_PER_SECOND / (channels * sample_rate))
    if length > seconds * sample_rate:
        raise TooLongError(
            f"it lasts longer than an utterance may, {seconds:g} s; cut out the request"
        )


def _open(file: IO[bytes], suffix: str) -> soundfile.SoundFile:
    has_header = file.read(4) in HEADER_MARKS
    file.seek(0)
    if has_header or suffix.lower() not in HEADERLESS:
        return soundfile.SoundFile(file)
    encoding, rate = HEADERLESS[suffix.lower()]
    byte_order = "LITTLE" if encoding == "PCM_16" else None
    return soundfile.SoundFile(file, "r", rate, 1, encoding, byte_order, format="RAW")


def _read_with_libsndfile(
    sound: soundfile.SoundFile, offset: float, duration: float | None, max_seconds: float
) -> Samples:
    start = round(offset * sound.samplerate)
    _check_offset(start, sound.frames, sound.samplerate)
    length = sound.frames - start
    if duration is not None:
        length = min(length, round(duration * sound.samplerate))
    check_size(length, sound.channels, sound.samplerate, max_seconds)
    if sound.seekable():
        sound.seek(start)
    else:  # Telephone codecs such as GSM can only be read from the start.
        sound.read(start, dtype="int16")
    return sound.read(length, dtype="float32", always_2d=True)


def _read_with_ffmpeg(
    file: IO[bytes], offset: float, duration: float | None, max_seconds: float
) -> tuple[Samples, int]:
    """For MP3, M4A, WebM, SPHERE with shorten, and files that do not say their length."""
    import av

    pieces: list[Samples] = []
    position = start = rate = 0
    try:
        with av.open(file, "r", options={"format_whitelist": FFMPEG_FORMATS}) as container:
            as_floats = av.AudioResampler(format="fltp")
            for packed in container.decode(container.streams.audio[0]):
                rate, start = packed.sample_rate, round(offset * packed.sample_rate)
                stop = None if duration is None else start + round(duration * rate)
                for frame in as_floats.resample(packed):
                    samples = np.asarray(frame.to_ndarray(), np.float32).T
                    end = None if stop is None else max(0, stop - position)
                    pieces.append(samples[max(0, start - position) : end].copy())
                    position += len(samples)
                length = min(position, stop or position) - start
                check_size(length, packed.layout.nb_channels, rate, max_seconds)
                if stop is not None and position >= stop:
                    break
    except InputError:
        raise
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise InputError(
            "cannot be read as audio; it is damaged, or none of WAV, FLAC, MP3, Ogg, M4A, "
            "WebM and SPHERE; a file with no header must be named .ulaw, .alaw, .sln or .gsm"
        ) from error
    if not pieces:
        raise InputError("the recording is empty")
    _check_offset(start, position, rate)
    return np.concatenate(pieces), rate


def _check_offset(start: int, length: int, rate: int) -> None:
    if start and start >= length:
        raise InputError(
            f"the offset, {start / rate:g} s, is past the end of the recording, {length / rate:g} s"
        )
