import numpy as np
import pytest
import soundfile
import torch

from suc_torch import InputError
from suc_torch.data import audio
from suc_torch.data.audio import Audio, Waveform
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


def test_integer_samples_are_scaled():
    samples = Waveform.from_array(np.array([16384, -32768], np.int16), 8000).samples
    assert samples.tolist() == [0.5, -1.0]


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (np.stack([CALLER, AGENT]), {}, "different speech; name the caller's with 'channel'"),
        (CALLER, {"channel": 1}, "no channel 1"),
        (CALLER[:0], {}, "empty"),
        (CALLER * np.nan, {}, "NaN"),
        (CALLER, {"sample_rate": 16}, "sample rate"),
    ],
)
def test_bad_waveforms(samples, options, message):
    with pytest.raises(InputError, match=message):
        Waveform.from_array(samples, **{"sample_rate": 16_000} | options)


def test_a_recording_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(audio, "MAX_SECONDS", 1)
    soundfile.write(tmp_path / "a.wav", tone(3), 16_000)
    with pytest.raises(InputError, match="lasts 3 s"):
        Audio(tmp_path / "a.wav").load()
