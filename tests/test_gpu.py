"""A GPU's results beside the CPU's. They need no network, and skip themselves without a GPU."""

import json

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import suc_torch
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.lm.whole_sentence.features import SentenceFeatures
from tests.builders import SENTENCES, read_jsonl, vowel_splits
from tests.test_adaptation import ADAPT, learnt_adapters, without_dev
from tests.test_devices import RECORDINGS, assert_heard_alike, needs_gpu

pytestmark = needs_gpu


def write_text_network(folder, kind, **sizes):
    words = sorted({word for text, _ in SENTENCES for word in text.split()})
    numbers = {word: number for number, word in enumerate(["<s>", *words])}
    cutter = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbers, "<s>"))
    cutter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    cutter.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", None, [("<s>", 0)])
    marks = {"bos_token": "<s>", "eos_token": "<s>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=cutter, **marks).save_pretrained(folder)
    torch.manual_seed(0)
    sizes |= {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    kind(kind.config_class(vocab_size=len(numbers), **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture
def on_both(suc, tmp_path):
    """Train on each device, and return the two folders."""

    def run(*arguments):
        for device in ("cpu", "cuda"):
            place = [f"trainer.accelerator={device}", f"output_dir={tmp_path / device}"]
            suc("train", "embedding=null", *arguments, *place)
        return tmp_path / "cpu", tmp_path / "cuda"

    return run


def test_a_gpu_hears_as_a_cpu_does(any_checkpoint, all_voice):
    model = AcousticModel(str(any_checkpoint))
    on_cpu = list(map(model, RECORDINGS))
    model.to("cuda")
    assert_heard_alike(model.transcribe_all(RECORDINGS), on_cpu, tolerance=0.2)


@pytest.mark.parametrize(
    "choice",
    [
        "recipe=default",
        "recipe=paper",
        "trainer.precision=16-mixed",
        "trainer.strategy=ddp",
        "embedding={}",
        "classifier=encoder classifier.pretrained={}",
    ],
)
def test_a_gpu_trains_as_a_cpu_does(on_both, suc, emission_corpus, tmp_path, choice):
    encoder = write_text_network(tmp_path / "bert", transformers.BertModel, intermediate_size=32)
    runs = on_both(*emission_corpus, *choice.format(encoder).split())
    on_cpu, on_gpu = (json.loads((each / "metrics.json").read_text()) for each in runs)
    assert on_gpu["test"]["cer"] == pytest.approx(on_cpu["test"]["cer"], abs=6)
    test = emission_corpus[-1].replace("data.test", "input")
    found, expected = (
        read_jsonl(suc("predict", f"model_dir={runs[1]}", test, "explain=true", f"device={each}"))
        for each in ("cuda", "cpu")
    )
    assert [each["confidence"] for each in found] == pytest.approx(
        [each["confidence"] for each in expected], abs=0.03
    )


def test_a_gpu_adapts_as_a_cpu_does(on_both, any_checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("SUC_BFLOAT16", "0")
    data = without_dev(vowel_splits(tmp_path))
    runs = on_both(*data, *ADAPT, f"acoustic_model={any_checkpoint}")
    on_cpu, on_gpu = (
        torch.cat([t.cpu().flatten() for t in learnt_adapters(r).values()]) for r in runs
    )
    assert torch.cosine_similarity(on_cpu, on_gpu, dim=0) > 0.99
    assert suc_torch.load(runs[1], "cuda").predict(tmp_path / "0.wav").label in ("low", "high")


def test_a_gpu_scores_sentences_as_a_cpu_does(tmp_path):
    causal_lm = write_text_network(tmp_path, transformers.GPT2LMHeadModel)
    features, texts = SentenceFeatures({"causal_lm": str(causal_lm)}), ["pay my", "pay my bill"]
    on_cpu = features(texts, texts)
    features.to("cuda")
    np.testing.assert_allclose(features(texts, texts), on_cpu, atol=0.1)
