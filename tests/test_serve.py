import gc
import io
import json
import os
import subprocess
import sys
import tempfile
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import torch

import suc_torch
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.nbest import lists
from suc_torch.serving import bodies
from suc_torch.serving.app import make_app
from tests.builders import misheard_rows, read_jsonl, write_jsonl
from tests.servers import eventually, recording, served

URLENCODED = {"content-type": "application/x-www-form-urlencoded"}


@pytest.fixture(scope="module")
def model(listening_model):
    return listening_model


@pytest.fixture(scope="module")
def client(model):
    with served(make_app(lambda: model)) as (_, client):
        yield client


@pytest.fixture(scope="module")
def wav():
    return recording(0.5)


def test_concurrent_clients_get_the_commands_answers(client, suc, run_dir, tmp_path):
    rows = [{"nbest": row["nbest"], "context": "Hello?"} for row in misheard_rows()]
    output = suc(
        "predict", f"model_dir={run_dir}", f"input={write_jsonl(tmp_path / 'a.jsonl', rows)}"
    )
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda row: client.post("/predict", json=row).json(), rows))
    for ours, expected in zip(answers, read_jsonl(output), strict=True):
        assert (ours["label"], ours["text"]) == (expected["label"], expected["text"])
        assert ours["confidence"] == pytest.approx(expected["confidence"], abs=1e-5)


def test_a_recording_as_a_form_or_as_the_body(client, model, wav, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav)
    expected = json.loads(json.dumps(model.predict(tmp_path / "a.wav").as_dict()))
    assert client.post("/predict", files={"audio": wav}, data={"channel": "0"}).json() == expected
    assert client.post("/predict", content=wav).json() == expected


def test_health_answers_while_the_model_is_busy(client, model, monkeypatch):
    started, release, predict = threading.Event(), threading.Event(), model.decide

    def slow(*arguments):
        started.set()
        assert release.wait(30)
        return predict(*arguments)

    monkeypatch.setattr(model, "decide", slow)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(client.post, "/predict", json={"text": "pay my bill"})
        assert started.wait(30)
        assert client.get("/health").json()["status"] == "ok"
        release.set()
    assert answer.result().json()["label"] == "pay"


@pytest.mark.parametrize(
    ("request_parts", "message"),
    [
        ({"json": {}}, "send a recording, or JSON"),
        ({"json": ["pay"]}, "must be a JSON object"),
        ({"json": {"audio": "call.wav", "text": "pay"}}, "a path or a URL is never opened"),
        ({"json": {"nbest": [{"score": 1}]}}, "hypothesis 1: it has no 'text'"),
        ({"json": {"text": ["pay"]}}, "text must be text"),
        ({"content": b'{"text": "\\ud800"}'}, "surrogate"),
        ({"content": b'{"text": '}, "not valid JSON"),
        ({"content": b""}, "cannot be read as audio"),
        ({"files": {"audio": b"not audio"}}, "cannot be read as audio"),
        ({"files": {"audio": ("", b"")}, "data": {"text": ""}}, "send a recording, or JSON"),
        ({"data": {"nbest": "pay"}}, "nbest must be a list"),
        ({"data": {f"field{n}": "a" for n in range(33)}}, "the form cannot be read"),
        ({"files": {"a": b"1", "b": b"2"}}, "the form cannot be read"),
        ({"content": b"x", "headers": {"content-type": "multipart/form-data"}}, "the form cannot"),
    ],
)
def test_bad_requests(client, request_parts, message):
    response = client.post("/predict", **request_parts)
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_requests_past_the_limit(client, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_RECORDING_BYTES", 1000)
    assert client.post("/predict", files={"audio": b"0" * 2000}).status_code == 413
    assert client.post("/predict", content=iter([b"0" * 600] * 2)).status_code == 413


def test_text_past_its_limit_under_any_type(client):
    text = "a" * 2**20
    assert client.post("/predict", json={"text": text}).status_code == 413
    assert client.post("/predict", content=json.dumps({"text": text})).status_code == 413
    assert client.post("/predict", data={"text": text}).status_code == 413


def test_a_browsers_form_with_its_file_field_left_empty(client):
    parts = [
        'name="audio"; filename=""\r\nContent-Type: application/octet-stream\r\n\r\n',
        'name="text"\r\n\r\npay my bill',
        'name="nbest"\r\n\r\n',
        'name="channel"\r\n\r\n',
    ]
    form = "".join(f"--edge\r\nContent-Disposition: form-data; {part}\r\n" for part in parts)
    headers = {"content-type": "multipart/form-data; boundary=edge"}
    response = client.post("/predict", content=f"{form}--edge--\r\n", headers=headers)
    assert response.json() == client.post("/predict", json={"text": "pay my bill"}).json()


@pytest.mark.parametrize("fields", [{"text": "pay my café"}, {"nbest": ["play it", "pay my bill"]}])
def test_forms_get_the_answers_of_json(client, fields):
    expected = client.post("/predict", json=fields).json()
    form = {name: value if name == "text" else json.dumps(value) for name, value in fields.items()}
    parts = {name: (None, value) for name, value in form.items()}
    assert client.post("/predict", data={"audio": "", **form}).json() == expected
    assert client.post("/predict", files=parts).json() == expected


def test_curl_calls_everything_a_form(client, wav):
    like_a_field = wav[:4] + b"a=" + wav[6:]
    for content in (wav, like_a_field, b'{"text": "a=b"}'):
        assert client.post("/predict", content=content, headers=URLENCODED).status_code == 200


@pytest.mark.parametrize(
    ("kind", "suffix"), [("audio/basic", ".ulaw"), ("audio/PCMU", ".ulaw"), ("audio/PCMA", ".alaw")]
)
def test_headerless_telephone_audio(client, model, tmp_path, kind, suffix):
    content = b"{" + np.random.default_rng(0).bytes(4000)
    (path := tmp_path / f"call{suffix}").write_bytes(content)
    expected = json.loads(json.dumps(model.predict(path).as_dict()))
    for parts in (
        {"content": content, "headers": {"content-type": kind}},
        {"files": {"audio": (path.name, content)}},
        {"files": {"audio": ("blob", content, kind)}},
    ):
        assert client.post("/predict", **parts).json() == expected


def test_a_long_recording_is_refused_by_its_header(client, monkeypatch):
    long, wide = recording(121, 8000, "FLAC"), recording(4, 384_000, "FLAC", channels=8)
    monkeypatch.delattr(soundfile.SoundFile, "read")
    for content, limit in ((long, "120 s"), (wide, "3.75 s")):
        response = client.post("/predict", files={"audio": content})
        assert response.status_code == 413
        assert limit in response.json()["detail"]


@pytest.mark.parametrize("kind", ["WAV", "MP3"])
@pytest.mark.parametrize("max_seconds", [2, 8])
def test_max_seconds(model, kind, max_seconds):
    with served(make_app(lambda: model, max_seconds=max_seconds)) as (_, client):
        for excess, status in ((-0.5, 200), (0.5, 413)):
            content = recording(max_seconds + excess, kind=kind)
            assert client.post("/predict", content=content).status_code == status


def test_lanes_that_run_at_once_give_the_answers_of_one(client):
    noise = np.random.default_rng(0).normal(0, 0.1, 8000 * 31)
    requests = [{"json": {"nbest": ["pay my bill " * n] * 10}} for n in (1, 100, 1000)]
    for seconds in (1, 7, 31):
        content = io.BytesIO()
        soundfile.write(content, noise[: 8000 * seconds], 8000, format="WAV")
        requests.append({"content": content.getvalue()})

    def ask(parts):
        return client.post("/predict", **parts).raise_for_status().json()

    expected = list(map(ask, requests))
    with ThreadPoolExecutor(12) as pool:
        for ours, alone in zip(pool.map(ask, requests * 2), expected * 2, strict=True):
            assert (ours["label"], ours["text"]) == (alone["label"], alone["text"])
            assert ours["confidence"] == pytest.approx(alone["confidence"], abs=1e-3)


def test_a_light_list_takes_one_core_and_a_recording_all(client, model, wav, monkeypatch):
    cores, decide = [], model.decide

    def counting(*arguments):
        cores.append(torch.get_num_threads())
        return decide(*arguments)

    client.post("/predict", content=wav)
    monkeypatch.setattr(model, "decide", counting)
    client.post("/predict", json={"text": "pay"})
    client.post("/predict", content=wav)
    assert cores == [1, torch.get_num_threads()]


def test_lanes_load_the_acoustic_model_once(run_dir, tiny_checkpoint, monkeypatch):
    model, loaders, load = suc_torch.load(run_dir), [], AcousticModel.load
    model.recogniser.acoustic_model = AcousticModel(str(tiny_checkpoint))

    def counted(self, loader, **options):
        loaders.append(loader)
        return load(self, loader, **options)

    monkeypatch.setattr(AcousticModel, "load", counted)
    with served(make_app(lambda: model)) as (_, client), ThreadPoolExecutor(3) as pool:
        for seconds in (1, 7, 31):
            pool.submit(client.post, "/predict", content=recording(seconds))
    assert loaders.count("AutoModelForCTC") == 1


def test_an_upload_is_not_written_to_disk(client, monkeypatch):
    monkeypatch.delattr(tempfile, "TemporaryFile")
    content = recording(6, 48_000, channels=2)
    assert len(content) > 2**20
    assert client.post("/predict", files={"audio": content}).status_code == 200


@pytest.mark.parametrize("ending", [b"--\r\n", b"\r\nno header\r\n\r\n"])
def test_a_refused_upload_is_freed_without_the_collector(client, ending):
    head = b'--edge\r\nContent-Disposition: form-data; name="audio"; filename="a"\r\n\r\n'
    content = head + bytes(2**23) + b"\r\n--edge" + ending
    headers = {"content-type": "multipart/form-data; boundary=edge"}
    gc.disable()
    tracemalloc.start()
    try:
        assert client.post("/predict", content=content, headers=headers).status_code == 422
        eventually(lambda: tracemalloc.get_traced_memory()[0] < 2**23)
    finally:
        tracemalloc.stop()
        gc.enable()


def test_only_short_contexts_are_remembered(client):
    lists._remembered_prompt.cache_clear()
    for length in (1000, 1001):
        client.post("/predict", json={"text": "pay", "context": "a" * length}).raise_for_status()
    assert lists._remembered_prompt.cache_info().currsize == 1


def test_the_command_calms_openmp_before_pytorch_loads():
    script = (
        "import os, sys, suc_torch.commands.main\n"
        "sys.addaudithook(lambda event, what: event == 'import' and what[0] == 'torch'"
        " and os._exit('GOMP_SPINCOUNT' not in os.environ))\n"
        "import suc_torch.commands.serve; sys.exit(2)"
    )
    unset = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    assert subprocess.run([sys.executable, "-c", script], env=unset, check=False).returncode == 0
