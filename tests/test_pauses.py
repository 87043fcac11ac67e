import numpy as np
import pytest

from suc_torch.asr import voice
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.pauses import without_pauses
from suc_torch.data.audio import Waveform
from tests.builders import tone, vowel

RATE = voice.RATE
WORD = vowel()


def noise(seconds, decibels=35, seed=0):
    level = WORD.std() * 10 ** (-decibels / 20)
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def seconds_kept(*parts):
    samples = np.concatenate(parts)
    return len(without_pauses(samples, voice.voice_probabilities(samples))) / RATE


@pytest.mark.parametrize(
    "pause",
    [
        noise(0),
        noise(0.4),
        noise(2),
        noise(2, 20),
        0 * noise(2),
        noise(30),
        noise(2) + tone(2, hertz=50) / 10,
    ],
    ids=["none", "short", "line noise", "loud noise", "zeros", "long", "hum"],
)
def test_only_the_word_is_kept(pause):
    margins = 0.16 if len(pause) else 0
    assert seconds_kept(pause, WORD, pause) == pytest.approx(0.5 + margins, abs=0.06)


def test_a_pause_between_words_is_shortened():
    samples, probabilities = np.r_[WORD, noise(5), WORD], np.zeros(188)
    probabilities[1:15] = probabilities[173:] = 1
    assert len(without_pauses(samples, probabilities)) / RATE == pytest.approx(1.3, abs=0.06)


def test_speech_that_the_detector_finds_late_is_not_taken_for_noise():
    probabilities = np.zeros(20)
    probabilities[11:14] = 1
    np.testing.assert_array_equal(without_pauses(WORD, probabilities)[:4000], WORD[:4000])


def test_a_hiss_that_starts_the_word_stays():
    assert seconds_kept(noise(2), noise(0.2, 20), WORD, noise(2)) == pytest.approx(0.86, abs=0.06)


def test_a_faint_hiss_stays_on_a_clean_tight_cut():
    assert seconds_kept(noise(0.15, 42), WORD, noise(0.15, 42)) == pytest.approx(0.8, abs=0.01)


def test_a_loud_click_in_a_pause_goes():
    click = np.ones(3, np.float32)
    assert seconds_kept(noise(1), click, noise(2), WORD / 3, noise(2)) < 0.75


@pytest.mark.parametrize("sound", [noise(60), 0 * noise(60), np.r_[WORD, noise(60)]])
def test_the_network_never_hears_a_long_silence(tiny_checkpoint, sound):
    assert len(AcousticModel(str(tiny_checkpoint))(Waveform(sound, RATE)).words.load()) <= 100


@pytest.mark.parametrize(("probability", "verdict"), [(0.1, False), (0.5, None), (0.95, True)])
def test_letters_decide_only_where_the_detector_is_unsure(probability, verdict):
    assert voice.has_speech(probability) is verdict
