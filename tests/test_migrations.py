"""The models in format_1 were saved by the first release, and gave the answers beside them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import suc_torch
from suc_torch.asr import recogniser
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.manifest import read_input
from suc_torch.model.migrations import from_format_1
from suc_torch.model.storage import save
from tests.builders import TOKENS, emissions_of, misheard_rows, write_jsonl
from tests.test_rescore import with_non_words

MODELS = Path(__file__).with_name("format_1")
ANSWERS = json.loads((MODELS / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_of_format_1_gives_its_answers(name, emission_corpus, corpus_dir, tmp_path):
    lists = write_jsonl(
        tmp_path / "a.jsonl", with_non_words(1) if name == "rescorer" else misheard_rows()
    )
    rows = read_input(corpus_dir / "test.jsonl" if name == "default" else lists)[:6]
    save(suc_torch.load(MODELS / name), tmp_path / "saved again")
    for folder in (MODELS / name, tmp_path / "saved again"):
        predictions = suc_torch.load(folder).predict_all(rows)
        for prediction, expected in zip(predictions, ANSWERS[name], strict=True):
            assert {key: getattr(prediction, key) for key in expected} == pytest.approx(
                expected, abs=1e-5
            )


def test_its_acoustic_expert_loses_its_say_on_a_class_without_recordings():
    fields = json.loads((MODELS / "default/model.json").read_text())
    tensors = load_file(MODELS / "default/model.safetensors")
    tensors["acoustic_expert"] = torch.tensor([[2.0, -2.0, 0.0], [0.5, -0.5, -1.0]])
    migrated = from_format_1(fields, tensors)[1]["scorers.sound.weights"]
    assert migrated.tolist() == [[2, -2, 0], [0.5, -0.5, 0]]


def test_a_model_of_torchaudios_decoder_decodes_without_flashlight(run_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(recogniser, "find_spec", lambda name: None)
    description = shutil.copytree(run_dir / "model", tmp_path / "model") / "model.json"
    description.write_text(description.read_text().replace('"native"', '"torchaudio"'))
    decoder = suc_torch.load(tmp_path).recogniser.decoder(Alphabet.from_tokens(TOKENS))
    assert decoder(emissions_of("pay my bill"))[0].text == "pay my bill"
