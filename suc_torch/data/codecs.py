"""Samples out of audio files, whose formats are told by their contents."""

from contextlib import suppress
from typing import IO

import numpy as np
import soundfile
from numpy.typing import NDArray

from suc_torch.errors import InputError

MAX_SECONDS = 1800
MAX_CHANNELS = 8
MAX_SAMPLES = 2 * 48_000 * MAX_SECONDS
UNKNOWN_LENGTH = 2**62
SAMPLE_RATES = range(4000, 384_001)
# FFmpeg also reads playlists, which would have it open whatever files and URLs they name.
FFMPEG_FORMATS = "aac,amr,flac,matroska,mov,mp3,nistsphere,ogg,wav,webm"

Samples = NDArray[np.float32]


def read_samples(
    file: IO[bytes], offset: float = 0, duration: float | None = None
) -> tuple[Samples, int]:
    """Returns the samples, shaped (time, channels), and their rate."""
    with suppress(soundfile.LibsndfileError), soundfile.SoundFile(file) as sound:
        # Files that were written as streams do not say their length, and for MP3 it is guessed.
        if sound.format != "MP3" and sound.frames < UNKNOWN_LENGTH:
            return _read_with_libsndfile(sound, offset, duration), sound.samplerate
    file.seek(0)
    return _read_with_ffmpeg(file, offset, duration)


def check_size(length: int, channels: int, sample_rate: int) -> None:
    if sample_rate not in SAMPLE_RATES:
        raise InputError(
            f"the sample rate must be {SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]} Hz, not {sample_rate}"
        )
    if channels > MAX_CHANNELS:
        raise InputError(f"it has {channels} channels; the limit is {MAX_CHANNELS}")
    seconds = min(MAX_SECONDS, MAX_SAMPLES // (channels * sample_rate))
    if length > seconds * sample_rate:
        raise InputError(
            f"it lasts longer than an utterance may, {seconds} s; "
            "pick a part with offset and duration"
        )


def _read_with_libsndfile(
    sound: soundfile.SoundFile, offset: float, duration: float | None
) -> Samples:
    start = round(offset * sound.samplerate)
    _check_offset(start, sound.frames, sound.samplerate)
    length = sound.frames - start
    if duration is not None:
        length = min(length, round(duration * sound.samplerate))
    check_size(length, sound.channels, sound.samplerate)
    if sound.seekable():
        sound.seek(start)
    else:  # Telephone codecs such as GSM can only be read from the start.
        sound.read(start, dtype="int16")
    return sound.read(length, dtype="float32", always_2d=True)


def _read_with_ffmpeg(
    file: IO[bytes], offset: float, duration: float | None
) -> tuple[Samples, int]:
    """For MP3, M4A, WebM, and SPHERE with shorten."""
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
                check_size(min(position, stop or position) - start, packed.layout.nb_channels, rate)
                if stop is not None and position >= stop:
                    break
    except InputError:
        raise
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise InputError(
            "cannot be read as audio; it is damaged, or none of WAV, FLAC, MP3, Ogg, M4A, "
            "WebM and SPHERE"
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
