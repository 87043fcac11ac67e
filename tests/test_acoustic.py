import pickle
import shutil

import numpy as np
import pytest
import soundfile

from suc_torch import InputError
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.cache import transcribe_all
from suc_torch.asr.tones import is_only_tones
from suc_torch.asr.whisper import cut_at_pauses
from suc_torch.data.audio import Audio, Waveform
from suc_torch.data.utterance import Utterance
from tests.builders import tone


class CountingModel(AcousticModel):
    calls = 0

    def _transcribe(self, recordings):
        self.calls += len(recordings)
        return super()._transcribe(recordings)


@pytest.fixture
def model(tiny_checkpoint):
    return CountingModel(str(tiny_checkpoint))


def recording(path, hertz):
    soundfile.write(path, tone(hertz=hertz), 16_000)
    return Utterance(path.name, audio=Audio(path))


def test_the_alphabet_comes_from_the_checkpoint(model):
    alphabet = model.alphabet
    assert (alphabet.tokens[alphabet.blank], alphabet.tokens[alphabet.delimiter]) == ("[PAD]", "|")
    assert alphabet.letters == "abcdefghijklmnopqrstuvwxyz'"


@pytest.mark.parametrize(("seconds", "rate"), [(2, 8000), (2, 44_101), (61, 16_000), (0.001, 8000)])
def test_fifty_frames_a_second_at_any_rate_and_length(model, all_voice, seconds, rate):
    log_probs = model(Waveform(tone(seconds, rate, hertz=200), rate)).words.load()
    assert len(log_probs) == pytest.approx(50 * max(seconds, 1), abs=4)
    np.testing.assert_allclose(np.exp(log_probs).sum(axis=1), 1, atol=1e-5)


def test_the_cache_goes_by_content(model, tmp_path):
    first = transcribe_all([recording(tmp_path / "a.wav", 300)], model, tmp_path)
    changed = recording(tmp_path / "a.wav", 500)
    shutil.copy(tmp_path / "a.wav", tmp_path / "c.wav")
    copied = Utterance("c", audio=Audio(tmp_path / "c.wav"))
    later = transcribe_all([changed, copied], model, tmp_path)
    assert model.calls == 2
    assert later[0].emissions.source == later[1].emissions.source != first[0].emissions.source


def test_an_interrupted_pass_goes_on_and_a_damaged_entry_is_rebuilt(model, tmp_path):
    utterances = [recording(tmp_path / f"{hertz}.wav", hertz) for hertz in (200, 300, 400)]
    done = transcribe_all(utterances[:2], model, tmp_path)
    expected = done[0].emissions.load()
    done[0].emissions.source.write_bytes(done[0].emissions.source.read_bytes()[:200])
    again = transcribe_all(utterances, model, tmp_path)
    assert model.calls == 4
    np.testing.assert_array_equal(again[0].emissions.load(), expected)


def test_a_changed_checkpoint_is_another_model(model, tiny_checkpoint, tmp_path):
    changed = shutil.copytree(tiny_checkpoint, tmp_path / "changed")
    assert AcousticModel(str(changed)).revision == model.revision
    (changed / "config.json").write_text((changed / "config.json").read_text() + " ")
    other = CountingModel(str(changed))
    for each in (model, other):
        transcribe_all([recording(tmp_path / "a.wav", 300)], each, tmp_path)
    assert other.calls == 1
    with pytest.raises(InputError, match="has changed since training"):
        AcousticModel(str(changed), model.revision).check()


def test_a_model_that_has_listened_can_be_pickled(model):
    expected = model(sound := Waveform(tone(), 16_000)).states
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model))(sound).states, expected)


def test_a_folder_that_is_no_checkpoint(tmp_path):
    with pytest.raises(InputError, match="cannot load acoustic_model="):
        AcousticModel(str(tmp_path)).check()


def test_key_tones_are_heard_as_silence_and_a_hum_is_not(model):
    keys = np.tile(tone(0.2, hertz=697, stop=0.1) + tone(0.2, hertz=1209, stop=0.1), 8)
    heard, silence = (model(Waveform(each, 16_000)).states for each in (keys, 0 * keys))
    np.testing.assert_array_equal(heard, silence)
    assert not is_only_tones(Waveform(tone(hertz=220), 16_000))


def test_whisper_pieces_end_at_pauses():
    samples = np.ones(7000, np.float32)
    samples[2500:2510] = samples[5205:5215] = 0
    assert [len(piece) for piece in cut_at_pauses(samples, longest=3000)] == [2505, 2705, 1790]
