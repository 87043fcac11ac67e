"""Pretrained checkpoints of several kinds, and the hub that they come from."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from suc_torch import InputError, precision
from suc_torch.asr import ctc, voice, whisper
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.mms import mms_language
from suc_torch.data.audio import Waveform
from suc_torch.lm.encoders import pool
from suc_torch.pretrained import Checkpoint
from suc_torch.scorers.encoder import EncoderClassifier
from suc_torch.scorers.text_features import TextFeatures
from tests.builders import vowel

WORD = Waveform(vowel(), 16_000)
COMMIT = "a" * 40


@pytest.fixture
def copy(tiny_checkpoint, tmp_path):
    return shutil.copytree(tiny_checkpoint, tmp_path / "copy")


def rebuilt(folder, **changes):
    network = transformers.Wav2Vec2ForCTC(
        transformers.AutoConfig.from_pretrained(folder, **changes)
    )
    network.save_pretrained(folder)
    return network


def test_a_checkpoint_without_a_ctc_head_is_refused(copy):
    transformers.Wav2Vec2Model.from_pretrained(copy).save_pretrained(copy)
    with pytest.raises(InputError, match=r"no weights for lm_head"):
        AcousticModel(str(copy))(WORD)


def test_all_frames_are_pooled_though_an_adapter_shortens_the_logits(copy, monkeypatch):
    rebuilt(copy, add_adapter=True, output_hidden_size=16)
    monkeypatch.setattr(ctc, "pool_states", lambda frames: torch.tensor(len(frames)))
    transcription = AcousticModel(str(copy))(WORD)
    assert (len(transcription.words.load()), transcription.states) == (7, 49)


def test_mms_loads_the_languages_adapter_and_vocabulary(copy):
    english = json.loads((copy / "vocab.json").read_text())
    vocabularies = {"eng": english, "deu": english | {"ß": len(english)}}
    (copy / "vocab.json").write_text(json.dumps(vocabularies))
    transformers.Wav2Vec2CTCTokenizer(
        str(copy / "vocab.json"),
        unk_token="[UNK]",
        pad_token="[PAD]",
        bos_token=None,
        eos_token=None,
        target_lang="eng",
    ).save_pretrained(copy)
    for language in ("deu", "eng"):
        size = len(vocabularies[language])
        network = rebuilt(copy, adapter_attn_dim=4, do_stable_layer_norm=True, vocab_size=size)
        network.lm_head.bias.data[size - 1] = 99
        save_file(network._get_adapters(), copy / f"adapter.{language}.safetensors")
    german, default = (AcousticModel(str(copy), language=code) for code in ("de", "en"))
    assert [each(WORD).words.greedy_text() for each in (german, default)] == ["ß", ""]
    assert german.conditions != default.conditions
    with pytest.raises(InputError, match="no adapter for language=fr"):
        AcousticModel(str(copy), language="fr").check()


@pytest.mark.parametrize(
    ("language", "adapter"),
    [
        ("pt_BR", "por"),
        ("zh", "cmn-script_simplified"),
        ("sr", "srp-script_cyrillic"),
        ("yue", "yue"),
    ],
)
def test_mms_names_languages_in_its_own_way(language, adapter):
    known = ["cmn-script_simplified", "por", "srp-script_latin", "srp-script_cyrillic", "yue"]
    assert mms_language(language, known, "") == adapter


def test_the_cache_key_has_the_precision_and_the_detector(tiny_checkpoint, monkeypatch):
    model, keys = AcousticModel(str(tiny_checkpoint)), set()
    monkeypatch.setattr(precision, "has_fast_bfloat16", lambda device: True)
    monkeypatch.delenv("SUC_BFLOAT16", raising=False)
    keys.add(model.conditions)
    monkeypatch.setenv("SUC_BFLOAT16", "0")
    keys.add(model.conditions)
    monkeypatch.setattr(voice, "detector_version", lambda: "99")
    assert len(keys | {model.conditions}) == 3
    model(WORD)
    assert {each.dtype for each in model.network("").parameters()} == {torch.float32}


@pytest.fixture(scope="module")
def old_whisper(tmp_path_factory):
    """As fine-tunes were saved before there was a generation_config.json."""
    folder, source = tmp_path_factory.mktemp("whisper"), AcousticModel("openai/whisper-tiny")
    for loader in ("AutoModelForSpeechSeq2Seq", "AutoTokenizer", "AutoFeatureExtractor"):
        source.load(loader).save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    config = json.loads((folder / "config.json").read_text())
    config |= {"forced_decoder_ids": [[1, 50259], [2, 50359], [3, 50363]], "max_length": 448}
    (folder / "config.json").write_text(json.dumps(config))
    return AcousticModel(str(folder))


@pytest.mark.parametrize(("lowest", "count"), [(-99.0, 5), (0.0, 1)])
def test_whisper_drops_only_words_that_it_is_also_unsure_of(
    old_whisper, monkeypatch, lowest, count
):
    monkeypatch.setattr(whisper, "NO_SPEECH", 0.0)
    monkeypatch.setattr(whisper, "MIN_MEAN_LOG_PROB", lowest)
    assert len(old_whisper(WORD).words) == count


def test_whisper_is_asked_for_the_language(old_whisper):
    parts = old_whisper.load("AutoTokenizer"), old_whisper.config
    assert whisper.whisper_prompt(*parts, "de") == [50258, 50261, 50359, 50363]
    with pytest.raises(InputError, match="does not know language=xx"):
        whisper.whisper_prompt(*parts, "xx")


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [("mean", 3), ("cls", 4), ("max", 4), ("lasttoken", 2), ("weightedmean", 8 / 3)],
)
def test_pooling_ignores_padding(pooling, expected):
    states, mask = torch.tensor([[[4.0], [2.0], [9.0]]]), torch.tensor([[1.0, 1.0, 0.0]])
    assert pool(states, mask, pooling).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "kind", "prefix"),
    [
        ("t5", "T5Model", ""),
        ("sentence-t5", "T5EncoderModel", ""),
        ("e5-small", "BertModel", "query: "),
    ],
)
def test_an_encoder_is_used_as_its_checkpoint_says(tmp_path, name, kind, prefix):
    folder, network = tmp_path / name, getattr(transformers, kind)
    sizes = {"vocab_size": 9, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    network(network.config_class(**sizes)).save_pretrained(folder)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "query", ":", "pay"]
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    tokenizer.save_pretrained(folder)
    (folder / "modules.json").write_text('[{"path": "1", "type": "models.Pooling"}]')
    (folder / "1").mkdir()
    (folder / "1/config.json").write_text('{"pooling_mode_cls_token": true}')

    first = EncoderClassifier.pretrained(str(folder), 2, 4, TextFeatures.weighted([""]))
    saved = first.copy()
    states = first.encoder(torch.tensor([tokenizer(prefix + "pay").input_ids])).last_hidden_state
    found = saved.embed(saved.tokenise(["pay"]).tensors(), None)
    torch.testing.assert_close(found, first.projection(states[:, 0]))


def test_a_cached_checkpoint_makes_no_connection(copy, tmp_path):
    torch.save(load_file(copy / "model.safetensors"), copy / "pytorch_model.bin")
    (copy / "model.safetensors").unlink()
    repository = tmp_path / "hub/models--some--model"
    shutil.copytree(copy, repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(COMMIT)
    script = f"""
import os, sys, numpy
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
from suc_torch.asr.acoustic import AcousticModel, Waveform
for revision in ("{COMMIT}", None):
    AcousticModel("some/model", revision)(Waveform(numpy.zeros(9, "f"), 8000))
"""
    environment = os.environ | {
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_ENDPOINT": "http://127.0.0.1:9",
    }
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_a_checkpoint_without_its_tokenizer_is_not_given_an_empty_one(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="it has no tokenizer"):
        Checkpoint("setting", str(tmp_path)).load("AutoTokenizer")
