import http.server
import json
import threading
from functools import partial
from string import ascii_lowercase

import numpy as np
import pytest
import torch
from hypothesis import settings

from suc_torch.asr import voice
from suc_torch.commands.launch import launch
from tests.builders import TOKENS, write_emission_corpus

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
    """An untrained CTC model in lower case, whose blank is its last token."""
    import transformers

    folder = tmp_path_factory.mktemp("checkpoint")
    tokens = [*(token.lower() for token in TOKENS[1:]), "[UNK]", "[PAD]"]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(
        str(folder / "vocab.json"), unk_token="[UNK]", pad_token="[PAD]"
    )
    config = transformers.Wav2Vec2Config(
        vocab_size=len(tokens),
        pad_token_id=len(tokens) - 1,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        conv_dim=[8] * 7,
    )
    torch.manual_seed(0)
    model = transformers.Wav2Vec2ForCTC(config)
    for part in (tokenizer, transformers.Wav2Vec2FeatureExtractor(), model):
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_parakeet(tmp_path_factory):
    """An untrained CTC model of word pieces."""
    import tokenizers
    import transformers

    folder = tmp_path_factory.mktemp("parakeet")
    pieces = ["<unk>", "▁", "▁lo", "▁hi", "gh", *ascii_lowercase, "<pad>"]
    cutter = tokenizers.Tokenizer(tokenizers.models.Unigram([(each, -1.0) for each in pieces], 0))
    cutter.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=cutter, pad_token="<pad>")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "subsampling_conv_channels": 4}
    config = transformers.ParakeetCTCConfig(
        vocab_size=len(pieces),
        pad_token_id=len(pieces) - 1,
        encoder_config=sizes | {"num_hidden_layers": 2, "num_attention_heads": 2},
    )
    torch.manual_seed(0)
    model = transformers.ParakeetForCTC(config)
    for part in (tokenizer, transformers.ParakeetFeatureExtractor(), model):
        part.save_pretrained(folder)
    return folder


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
