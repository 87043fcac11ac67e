import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
import soundfile
import uvicorn

import suc_torch
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.serving import app as service
from tests.builders import misheard_rows, read_jsonl, tone, write_jsonl


@pytest.fixture(scope="module")
def model(run_dir, tiny_checkpoint):
    model = suc_torch.load(run_dir)
    model.recogniser.acoustic_model = AcousticModel(str(tiny_checkpoint))
    return model


@pytest.fixture(scope="module")
def client(model):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(service.make_app(lambda: model), log_level="error"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
            yield client
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def wav():
    content = io.BytesIO()
    soundfile.write(content, tone(), 16_000, format="WAV")
    return content.getvalue()


def test_concurrent_clients_get_the_commands_answers(client, suc, run_dir, tmp_path):
    rows = [{"nbest": row["nbest"], "context": "Hello?"} for row in misheard_rows()]
    output = suc(
        "predict", f"model_dir={run_dir}", f"input={write_jsonl(tmp_path / 'a.jsonl', rows)}"
    )
    with ThreadPoolExecutor(16) as pool:
        served = list(pool.map(lambda row: client.post("/predict", json=row).json(), rows))
    for ours, expected in zip(served, read_jsonl(output), strict=True):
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
        ({"files": {"a": b"1", "b": b"2"}}, "the form cannot be read"),
        ({"content": b"x", "headers": {"content-type": "multipart/form-data"}}, "the form cannot"),
    ],
)
def test_bad_requests(client, request_parts, message):
    response = client.post("/predict", **request_parts)
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_requests_past_the_limit(client, monkeypatch):
    monkeypatch.setattr(service, "MAX_RECORDING_BYTES", 1000)
    assert client.post("/predict", files={"audio": b"0" * 2000}).status_code == 413
    assert client.post("/predict", content=iter([b"0" * 600] * 2)).status_code == 413
