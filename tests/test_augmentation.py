import json

import numpy as np
import pytest
import soundfile

from suc_torch import InputError
from suc_torch.data.audio import Waveform
from suc_torch.data.augmentation import Noise, augmented
from tests.builders import tone, vowel, vowel_splits


@pytest.fixture
def hum(tmp_path):
    (folder := tmp_path / "noise").mkdir()
    stereo = np.stack([tone(0.3, 44_100, hertz=1000), tone(0.3, 44_100, start=0.2)], axis=1)
    soundfile.write(folder / "hum.wav", stereo, 44_100)
    return folder


@pytest.mark.parametrize("rate", [8000, 44_101])
@pytest.mark.parametrize("is_recorded", [False, True])
def test_noise_is_set_against_the_speech_and_not_its_pauses(hum, rate, is_recorded):
    speech = Waveform(tone(4, rate, start=1, stop=2), rate)
    noise = Noise.read(hum if is_recorded else None)
    added = noise.added_to(speech, 10, np.random.default_rng(0)).samples - speech.samples
    assert 10 * np.log10(0.125 / np.mean(added**2)) == pytest.approx(10, abs=0.2)
    if is_recorded:
        assert np.abs(np.fft.rfft(added)).argmax() / 4 == pytest.approx(1000, abs=5)


def test_noise_must_be_heard(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(800), 8000)
    with pytest.raises(InputError, match=r"a\.wav: it is silent"):
        Noise.read(tmp_path)


def test_each_draw_differs_but_stays_like_the_speech():
    speech = Waveform(vowel(1), 16_000)
    drawn = [augmented(speech, Noise(), np.random.default_rng(seed)) for seed in range(40)]
    assert {each.sample_rate for each in drawn} == {14_400, 16_000, 17_600}
    likeness = [np.corrcoef(each.samples, speech.samples)[0, 1] for each in drawn]
    assert 0.3 < min(likeness) < np.median(likeness) < 0.999
    np.testing.assert_array_equal(speech.samples, vowel(1))


def test_evaluating_in_noise(train, suc, tiny_checkpoint, tmp_path, hum):
    splits = vowel_splits(tmp_path)
    train(
        *splits,
        f"acoustic_model={tiny_checkpoint}",
        "recipe.outer_iterations=0",
        "decoder.beam_size=20",
    )
    model = f"model_dir={tmp_path / 'run'}"
    metrics = json.loads(suc("evaluate", model, splits[2], "snr=[120,-40]", f"noise={hum}"))
    faint, loud = metrics["in_noise"]
    assert faint == pytest.approx(metrics["test"] | {"snr": 120}, abs=0.1)
    assert loud["coverage"] == 0 < faint["coverage"]

    (tmp_path / "typed.csv").write_text("text,label\nlow,low\n")
    with pytest.raises(SystemExit, match="this row is not one"):
        suc("evaluate", model, f"data.test={tmp_path / 'typed.csv'}", "snr=10")
