"""Through the real speech synthesiser and the real wav2vec2, which are downloaded once."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
from huggingface_hub import constants
from scipy.signal import butter, sosfilt
from torchaudio.functional import resample

import suc_torch
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.cache import transcribe_all
from suc_torch.commands.launch import launch
from suc_torch.data.audio import Audio
from suc_torch.data.synthesis import with_speech
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Utterance
from tests.builders import SENTENCES, read_jsonl, write_jsonl

REQUEST = "I want to play the radio"


@pytest.fixture(scope="module")
def spoken_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spoken")
    rows = [{"text": text, "label": label} for text, label in SENTENCES]
    splits = {"train": rows[::5] + rows[1::5], "dev": rows[2::15], "test": rows[3::10]}
    data = [f"data.{k}={write_jsonl(folder / f'{k}.jsonl', v)}" for k, v in splits.items()]
    launch("train", [*data, "data.speak=true", f"output_dir={folder / 'run'}"])
    return folder / "run"


@pytest.fixture(scope="module")
def model(spoken_run):
    return suc_torch.load(spoken_run / "model")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return with_speech([Utterance("new", text=REQUEST)], tmp_path_factory.mktemp("speech"))[0].audio


def test_training_from_speech(spoken_run):
    metrics = json.loads((spoken_run / "metrics.json").read_text())
    assert metrics["note"] == "synthetic speech"
    assert metrics["test"]["cer"] < 20
    assert metrics["test"]["wer"] < 20


def test_the_command_classifies_a_new_recording(suc, spoken_run, recording):
    (row,) = read_jsonl(suc("predict", f"model_dir={spoken_run}", f"input={recording.path}"))
    assert (row["label"], row["text"]) == ("play", REQUEST.lower())


def test_a_waveform_equals_its_file(model, recording):
    samples, rate = recording.load()
    assert model.predict(torch.tensor(samples)[None], sample_rate=rate) == model.predict(
        recording.path
    )


def test_a_stereo_telephone_call(model, recording, tmp_path):
    caller = resample(torch.tensor(recording.load().samples), 16_000, 8000).numpy()
    both = np.stack([np.r_[caller[::-1], 0 * caller], np.r_[0 * caller, caller]], axis=1)
    soundfile.write(tmp_path / "call.wav", both, 8000, "ULAW")
    assert model.predict(tmp_path / "call.wav", channel=1).label == "play"
    with pytest.raises(suc_torch.InputError, match="channel"):
        model.predict(tmp_path / "call.wav")


@pytest.mark.parametrize("level", [0.0, 0.01])
def test_silence_and_hiss_are_rejected(model, level):
    prediction = model.predict(
        np.random.default_rng(0).normal(0, level, 32_000), sample_rate=16_000
    )
    assert prediction.rejected


def test_bursts_of_noise_are_rejected_though_letters_are_heard(suc, spoken_run, model, tmp_path):
    band = butter(2, (500, 1500), "bandpass", fs=16_000, output="sos")
    noise = sosfilt(band, np.random.default_rng(0).normal(0, 0.2, 40_000))
    soundfile.write(path := tmp_path / "a.wav", noise * (np.arange(40_000) % 8000 < 4000), 16_000)
    rows = [Utterance("", audio=Audio(path))]
    for _ in ("heard", "cached"):
        (heard,) = transcribe_all(rows, model.recogniser.acoustic_model, tmp_path)
        assert heard.emissions.has_letters()
        assert model.predict_all([heard])[0].rejected
    assert model.predict(path).rejected
    assert json.loads(suc("decode", f"model_dir={spoken_run}", f"input={path}"))["nbest"] == []


@pytest.mark.parametrize(
    "change",
    [
        lambda samples: samples / 1000,
        lambda samples: samples / 1000 + 0.5,
        lambda samples: np.r_[1, samples / 50],
        lambda samples: np.pad(samples, (80_000, 0)),
    ],
    ids=["quiet", "with an offset", "after a click", "late"],
)
def test_faint_or_late_speech_is_not_rejected(model, recording, change):
    prediction = model.predict(change(recording.load().samples), sample_rate=16_000)
    assert (prediction.label, prediction.rejected) == ("play", False)


@pytest.mark.parametrize(
    "use",
    [
        "from suc_torch.data.synthesis import synthesise; synthesise('a', np.random.default_rng())",
        "from suc_torch.asr import voice; voice.voice_probabilities(np.arange(9, dtype='f'))",
    ],
)
def test_onnx_runtime_keeps_no_telemetry_and_pytorch_its_threads(use, tmp_path):
    script = f"import numpy as np, torch; torch.set_num_threads(2); {use}"
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    environment["HF_HOME"] = constants.HF_HOME
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    command = [sys.executable, "-c", f"{script}; assert torch.get_num_threads() == 2"]
    subprocess.run(command, env=environment, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


def test_synthesis_is_repeatable_and_varied(recording, tmp_path):
    same, other = with_speech(
        [Utterance(name, text=REQUEST) for name in ("new", "other")], tmp_path
    )
    np.testing.assert_array_equal(same.audio.load().samples, recording.load().samples)
    assert len(other.audio.load().samples) != len(same.audio.load().samples)


def test_whisper_gives_scored_lists_and_silence_is_no_speech(recording, tmp_path):
    whisper = AcousticModel("openai/whisper-tiny")
    soundfile.write(tmp_path / "silence.wav", np.zeros(16_000), 16_000)
    rows = [Utterance("", audio=audio) for audio in (recording, Audio(tmp_path / "silence.wav"))]
    speech, silence = transcribe_all(rows, whisper, tmp_path)
    assert Normaliser()(speech.nbest[0].text).startswith(REQUEST.lower())
    assert len({each.text for each in speech.nbest}) == 5
    assert 0 > speech.nbest[0].score > speech.nbest[-1].score
    assert (speech.has_speech, silence.has_speech) == (True, False)
