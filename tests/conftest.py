import http.server
import json
import threading
from functools import partial

import numpy as np
import pytest
from hypothesis import settings

import suc_torch
from benchmarks.checkpoints import write_parakeet, write_wav2vec2
from suc_torch.asr import voice
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.commands.launch import launch
from tests.builders import write_emission_corpus

TINY_ENCODER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUC_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("SUC_DATA", raising=False)
        yield


@pytest.fixture
def suc(capsys):
    """Run a command in this process, and return its standard output."""

    def run(command, *arguments):
        capsys.readouterr()
        launch(command, [str(argument) for argument in arguments])
        return capsys.readouterr().out

    return run


@pytest.fixture
def train(suc, tmp_path):
    """Train into `tmp_path / name`, and return the contents of metrics.json."""

    def run(*arguments, name="run"):
        suc(
            "train",
            "embedding=null",
            *arguments,
            f"output_dir={tmp_path / name}",
            "trainer.accelerator=cpu",
        )
        return json.loads((tmp_path / name / "metrics.json").read_text())

    return run


@pytest.fixture(scope="session")
def corpus_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("corpus")


@pytest.fixture(scope="session")
def emission_corpus(corpus_dir):
    return write_emission_corpus(corpus_dir)


@pytest.fixture(scope="session")
def run_dir(emission_corpus, tmp_path_factory):
    """A finished run with the default recipe."""
    folder = tmp_path_factory.mktemp("finished") / "run"
    launch("train", [*emission_corpus, "embedding=null", f"output_dir={folder}"])
    return folder


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    return write_wav2vec2(tmp_path_factory.mktemp("checkpoint"), conv_dim=[8] * 7, **TINY_ENCODER)


@pytest.fixture(scope="session")
def tiny_parakeet(tmp_path_factory):
    folder, pieces = tmp_path_factory.mktemp("parakeet"), ["▁lo", "▁hi", "gh"]
    return write_parakeet(folder, pieces, subsampling_conv_channels=4, **TINY_ENCODER)


@pytest.fixture(scope="module")
def listening_model(run_dir, tiny_checkpoint):
    """That of `run_dir`, with an acoustic model that needs no download."""
    model = suc_torch.load(run_dir)
    model.recogniser.acoustic_model = AcousticModel(str(tiny_checkpoint))
    return model


@pytest.fixture(params=["tiny_checkpoint", "tiny_parakeet"])
def any_checkpoint(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def all_voice(monkeypatch):
    """Any sound passes for speech from end to end."""
    monkeypatch.setattr(
        voice, "voice_probabilities", lambda samples: np.ones(1 + len(samples) // voice.FRAME)
    )


@pytest.fixture
def web(tmp_path):
    """A folder, and the loopback URL that serves it."""
    folder = tmp_path / "web"
    folder.mkdir()
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
