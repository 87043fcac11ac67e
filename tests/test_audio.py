import io
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
import torch
from torchaudio.functional import resample

from suc_torch import InputError
from suc_torch.data.audio import Audio, Waveform
from suc_torch.data.codecs import TooLongError, read_samples
from suc_torch.data.manifest import read_input
from tests.builders import tone

CALLER, AGENT = tone(1, stop=0.4), tone(1, hertz=200, start=0.5)


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        ("a.wav", "PCM_16"),
        ("a.wav", "FLOAT"),
        ("a.wav", "ULAW"),
        ("a.wav", "ALAW"),
        ("a.flac", None),
    ],
)
def test_encodings(tmp_path, name, subtype):
    soundfile.write(tmp_path / name, tone(rate=8000), 8000, subtype)
    samples, rate = Audio(tmp_path / name).load()
    assert rate == 8000
    np.testing.assert_allclose(samples, tone(rate=8000), atol=0.02)


def test_a_segment_of_a_channel(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([CALLER, AGENT], axis=1), 16_000, "FLOAT")
    samples, _ = Audio(tmp_path / "a.wav", offset=0.5, duration=0.25, channel=1).load()
    np.testing.assert_array_equal(samples, AGENT[8000:12_000])
    with pytest.raises(InputError, match="past the end"):
        Audio(tmp_path / "a.wav", offset=2).load()


@pytest.mark.parametrize("other", [CALLER, -CALLER, 0 * CALLER])
def test_channels_with_one_speaker_are_mixed(other):
    for layout in (np.stack([CALLER, other]), torch.tensor(np.stack([CALLER, other], axis=1))):
        np.testing.assert_allclose(Waveform.from_array(layout, 16_000).samples, CALLER, atol=1e-6)


PCM = (tone(rate=8000, hertz=210) * 2**15).astype(np.int16)


def headerless(subtype, rate=8000):
    content = io.BytesIO()
    soundfile.write(content, tone(rate=rate, hertz=210), rate, subtype, format="RAW")
    return content.getvalue()


@pytest.mark.parametrize(
    "samples",
    [
        PCM,
        PCM.tolist(),
        PCM.astype(np.int32),
        PCM.astype(np.int32) << 8,
        PCM.astype(np.int32) << 16,
        PCM.astype(np.float32),
        (PCM >> 8).astype(np.int8),
        ((PCM >> 8) + 128).astype(np.uint8),
        (PCM.astype(int) + 2**15).astype(np.uint16),
        (PCM >> 8).tolist(),
        (PCM.astype(int) + 2**15).tolist(),
        torch.tensor(PCM).long(),
        torch.tensor(PCM / 2**15).bfloat16(),
    ],
)
def test_samples_of_any_type_get_the_same_scale(samples):
    np.testing.assert_allclose(Waveform.from_array(samples, 8000).samples, PCM / 2**15, atol=0.01)


@pytest.mark.parametrize("subtype", ["ULAW", "ALAW", "PCM_16"])
@pytest.mark.parametrize("wrap", [bytes, bytearray, list, lambda b: np.frombuffer(b, np.uint8)])
def test_encoded_bytes_are_not_taken_for_samples(subtype, wrap):
    with pytest.raises(InputError, match="decode them first"):
        Waveform.from_array(wrap(headerless(subtype)), 8000)


@pytest.mark.parametrize(
    ("name", "subtype", "rate"),
    [
        ("a.ulaw", "ULAW", 8000),
        ("a.ALAW", "ALAW", 8000),
        ("a.sln", "PCM_16", 8000),
        ("a.sln16", "PCM_16", 16_000),
        ("a.gsm", "GSM610", 8000),
    ],
)
def test_headerless_telephone_files(tmp_path, name, subtype, rate):
    (tmp_path / name).write_bytes(headerless(subtype, rate))
    samples, found_rate = read_input(tmp_path / name)[0].waveform()
    assert (len(samples), found_rate) == (rate // 2, rate)
    assert np.corrcoef(samples, tone(rate=rate, hertz=210))[0, 1] > 0.98


def test_a_header_counts_for_more_than_a_suffix(tmp_path):
    soundfile.write(tmp_path / "a.ulaw", tone(), 16_000, "FLOAT", format="WAV")
    np.testing.assert_array_equal(Audio(tmp_path / "a.ulaw").load().samples, tone())


@pytest.mark.parametrize("length", [0, 2**32 - 1])
def test_a_wav_header_that_lacks_the_length(tmp_path, length):
    soundfile.write(tmp_path / "a.wav", PCM, 8000)
    content = bytearray((tmp_path / "a.wav").read_bytes())
    content[4:8] = content[40:44] = length.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_array_equal(Audio(tmp_path / "a.wav").load().samples, PCM / 2**15)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (np.stack([CALLER, AGENT]), {}, "different speech; name the caller's with 'channel'"),
        (CALLER, {"channel": 1}, "no channel 1"),
        ([[0.1, 0.2], [0.1]], {}, "as many in each channel"),
        (CALLER[:0], {}, "empty"),
        (CALLER * np.nan, {}, "NaN"),
        (CALLER, {"sample_rate": 16}, "sample rate"),
    ],
)
def test_bad_waveforms(samples, options, message):
    with pytest.raises(InputError, match=message):
        Waveform.from_array(samples, **{"sample_rate": 16_000} | options)


@pytest.mark.parametrize(
    ("kind", "rate", "limit"), [("WAV", 16_000, 2), ("MP3", 16_000, 2), ("WAV", 384_000, 0.5)]
)
def test_a_recording_past_the_limit(tmp_path, kind, rate, limit):
    soundfile.write(tmp_path / "a", tone(1.5 * limit, rate), rate, format=kind)
    with (tmp_path / "a").open("rb") as file, pytest.raises(TooLongError, match=f"may, {limit} s"):
        read_samples(file, max_seconds=2)


def encode(path, codec, samples, rate, **options):
    with av.open(path, "w", **options) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.m4a", "aac"), ("a.webm", "libopus"), ("a.opus", "libopus"), ("a.mp3", "libmp3lame")],
)
def test_compressed_formats_are_told_by_content(tmp_path, name, codec):
    melody = np.concatenate([tone(1, 48_000, hertz) for hertz in (300, 600, 900)])
    encode(tmp_path / name, codec, melody, 48_000)
    samples, rate = Audio((tmp_path / name).rename(tmp_path / "b.wav"), 1.25, 0.5).load()
    assert (len(samples), rate) == (24_000, 48_000)
    assert np.abs(np.fft.rfft(samples)).argmax() == 600 * 0.5


def shortened(samples):
    """One block of 16-bit mono samples in shorten's format, with no prediction."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + (f"{value % 2**bits:0{bits}b}" if bits else "")

    def long(value):
        return rice(value.bit_length(), 2) + rice(value, value.bit_length())

    little_endian_16, difference_0, stop, energy = 5, 0, 4, 13
    bits = "".join(map(long, [little_endian_16, 1, len(samples), 0, 0, 0]))
    bits += rice(difference_0, 2) + rice(energy, 3)
    bits += "".join(rice(2 * s if s >= 0 else -2 * s - 1, energy + 1) for s in samples)
    bits += rice(stop, 2)
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\x02" + int(bits, 2).to_bytes(len(bits) // 8)


def test_sphere_with_shorten(tmp_path):
    samples = (tone(0.016) * 32768).astype(int).tolist()
    header = (
        "NIST_1A\n   1024\nsample_count -i 256\nsample_n_bytes -i 2\nchannel_count -i 1\n"
        "sample_byte_format -s2 01\nsample_rate -i 16000\n"
        "sample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    (tmp_path / "a.wav").write_bytes(header.ljust(1024).encode() + shortened(samples))
    assert (Audio(tmp_path / "a.wav").load().samples * 32768).tolist() == samples


def test_a_playlist_does_not_open_the_files_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("other.wav", tone(), 16_000)
    (tmp_path / "a.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="cannot be read as audio"):
        Audio(tmp_path / "a.wav").load()


@pytest.mark.parametrize(("kind", "codec"), [("mp3", "libmp3lame"), ("flac", "flac")])
def test_a_file_written_as_a_stream_is_read_whole(tmp_path, kind, codec):
    loud_then_silent = np.random.default_rng(0).normal(0, 0.2, 96_000) * (np.arange(96_000) < 8000)
    with (tmp_path / "a.wav").open("wb") as file:
        pipe = SimpleNamespace(write=file.write)
        encode(pipe, codec, loud_then_silent.astype(np.float32), 16_000, format=kind)
    assert len(Audio(tmp_path / "a.wav").load().samples) == pytest.approx(96_000, abs=2000)


def test_a_name_too_long_is_a_fault_like_any_other(tmp_path):
    with pytest.raises(InputError, match=r"too long|no such file"):
        Audio(tmp_path / ("x" * 300)).load()


@pytest.mark.parametrize("rate", [4000, 8000, 22_050, 44_100, 48_000])
def test_resampling_gives_what_saved_models_were_trained_on(rate):
    samples = np.random.default_rng(0).normal(0, 0.2, rate // 3 + 1).astype(np.float32)
    expected = resample(torch.from_numpy(samples), rate, 16_000).numpy()
    found = Waveform(samples, rate).resampled(16_000)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-4)
