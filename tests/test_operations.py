"""What it takes to run the service: open classes, metrics, schemas, the log and a bundle."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

import suc_torch
from suc_torch import InputError
from suc_torch.data.manifest import read_input
from suc_torch.serving import schemas
from suc_torch.serving.app import make_app
from suc_torch.serving.journal import Journal
from tests.builders import SENTENCES, read_jsonl, vowel_splits, write_jsonl
from tests.servers import recording, served


@pytest.fixture(scope="module")
def model(listening_model):
    return listening_model


@pytest.fixture
def client(model):
    with served(make_app(lambda: model)) as (_, client):
        yield client


def test_only_the_open_classes_are_given(model, client, suc, run_dir, tmp_path):
    expected = model.predict(text="pay my bill", labels=["Play", "stay"])
    assert {expected.label, *(each.label for each in expected.alternatives)} == {"play", "stay"}
    assert expected.confidence + expected.alternatives[0].confidence == pytest.approx(1)
    manifest = write_jsonl(tmp_path / "a.jsonl", [{"text": "pay my bill"}])
    answers = [
        client.post("/predict", json={"text": "pay my bill", "labels": ["play", "stay"]}).json(),
        client.post("/predict?labels=play,stay", data={"text": "pay my bill"}).json(),
        *read_jsonl(
            suc("predict", f"model_dir={run_dir}", f"input={manifest}", "labels=[play,stay]")
        ),
    ]
    assert [each["confidence"] for each in answers] == pytest.approx([expected.confidence] * 3)


@pytest.mark.parametrize("labels", [[], ["other"], [["pay"]], 7])
def test_bad_labels(model, client, labels):
    with pytest.raises(InputError, match="labels"):
        model.predict(text="pay", labels=labels)
    assert client.post("/predict", json={"text": "pay", "labels": labels}).status_code == 422


def test_the_schema_describes_the_answers(client):
    document = client.get("/openapi.json").json()
    names = document["components"]["schemas"].keys()
    references = json.dumps(document).split('"#/components/schemas/')[1:]
    assert {each.partition('"')[0] for each in references} <= names
    assert document["paths"].keys() == {"/", "/health", "/metrics", "/predict"}
    answer = client.post("/predict?explain=true", json={"nbest": ["pay my bill", "play my"]}).json()
    assert schemas.Prediction(**answer).model_dump(exclude_unset=True) == answer
    assert answer["explanation"]["margins"]


def test_metrics_count_classes_and_rejections_and_hold_no_words(client):
    for body in ({"text": "pay my bill"}, {"text": "pay the rent"}, {"nbest": []}, {}):
        client.post("/predict", json=body)
    text = client.get("/metrics").text
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    values = {(each.name, *each.labels.values()): each.value for each in samples}
    assert values["suc_predictions_total", "pay"] == 2
    assert values["suc_rejections_total", "no_speech"] == values["suc_refusals_total", "422"] == 1
    assert values["suc_latency_seconds_count", "predict"] == 3
    assert values["suc_queue_length", "lists"] == 0
    assert "bill" not in text


def test_the_log_can_be_trained_on(model, train, tiny_checkpoint, tmp_path):
    path = tmp_path / "log" / "calls.jsonl"
    with served(make_app(lambda: model, journal=Journal(path))) as (_, client):
        client.post("/predict", content=recording(0.5))
        path.write_text(path.read_text().strip())  # As an editor may leave it.
        for text, _ in SENTENCES[::3]:
            client.post("/predict", json={"nbest": [text], "context": "Yes?"})
    first, second, *_ = read_input(path)
    assert (first.label, first.text, len(first.waveform().samples)) == (None, None, 8000)
    assert (second.label, second.context, second.nbest[0].text) == ("pay", "Yes?", "pay my bill")
    assert path.stat().st_mode & 0o077 == 0
    train(f"data.train={path}", f"acoustic_model={tiny_checkpoint}")
    assert suc_torch.load(tmp_path / "run").predict(text="play my song").label == "play"


def test_a_bundle_runs_with_no_network_and_an_empty_cache(suc, tiny_checkpoint, tmp_path):
    checkpoint = shutil.copytree(tiny_checkpoint, tmp_path / "checkpoint")
    suc(
        "train",
        *vowel_splits(tmp_path),
        f"acoustic_model={checkpoint}",
        f"output_dir={tmp_path}/run",
    )
    expected = read_jsonl(suc("predict", f"model_dir={tmp_path}/run", f"input={tmp_path}/0.wav"))
    export = ["export", f"model_dir={tmp_path}/run", f"output_dir={tmp_path}/bundle"]
    suc(*export)
    with pytest.raises(SystemExit, match="is in use"):
        suc(*export)
    shutil.rmtree(checkpoint)
    moved = (tmp_path / "bundle").rename(tmp_path / "moved")
    assert not any(path.is_symlink() for path in moved.rglob("*"))

    empty = {name: str(tmp_path / "empty") for name in ("HF_HOME", "HF_HUB_CACHE", "SUC_CACHE")}
    command = [sys.executable, "-c", "from suc_torch.commands.main import main; main()", "predict"]
    command += [f"model_dir={moved}", f"input={tmp_path}/0.wav"]
    output = subprocess.check_output(
        command, env=os.environ | empty | {"HF_HUB_OFFLINE": "1"}, text=True
    )
    assert read_jsonl(output) == expected
