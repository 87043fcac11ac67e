"""Live calls: in Python, over a real WebSocket, and from the page in Chromium."""

import base64
import io
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from benchmarks.generated import vowel
from suc_torch import InputError
from suc_torch.asr import voice
from suc_torch.asr.turns import TurnFinder
from suc_torch.serving import calls
from suc_torch.serving.app import make_app
from tests.servers import GIVE_UP_SECONDS, eventually, served

RATE = 8000
STOP = '{"event": "stop"}'


def call(*parts, rate=RATE):
    """Seconds of silence and of speech, in turn."""
    random = np.random.default_rng(0)
    pieces = [
        np.concatenate([vowel(0.25, rate, 100 + 9 * n) for n in range(round(4 * seconds))])
        if number % 2
        else random.normal(0, 0.001, round(seconds * rate))
        for number, seconds in enumerate(parts)
    ]
    return np.concatenate(pieces).astype(np.float32)


def encoded(samples, subtype):
    soundfile.write(content := io.BytesIO(), samples, RATE, subtype, format="RAW")
    return content.getvalue()


def in_frames(values, size=160):
    return [values[start : start + size] for start in range(0, len(values), size)]


def ended(finder, pieces):
    return [turn.speech for piece in pieces for turn in finder.feed(piece) if turn.has_ended]


@pytest.fixture(autouse=True)
def _loud_is_voice(monkeypatch):
    """Silero's detector soon tires of made-up vowels."""

    def run(_, inputs):
        return inputs["input"].std(axis=1) > 0.03, inputs["h"], inputs["c"]

    detector = SimpleNamespace(
        session=SimpleNamespace(run=run), audio_forward=voice._detector().audio_forward
    )
    monkeypatch.setattr(voice, "_detector", lambda: detector)


@pytest.fixture(scope="module")
def model(listening_model):
    return listening_model


@pytest.fixture(scope="module")
def client(model):
    with served(make_app(lambda: model, origins=["https://ours.example"])) as (_, client):
        yield client


@pytest.fixture
def dial(client):
    def open_socket(query="", **options):
        return connect(
            f"ws://127.0.0.1:{client.base_url.port}/stream?{query}", proxy=None, **options
        )

    return open_socket


def all_answers(socket):
    answers = []
    try:
        while True:
            answers.append(json.loads(socket.recv(GIVE_UP_SECONDS)))
    except ConnectionClosed:
        return answers


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
def test_turns_do_not_depend_on_the_size_of_the_pieces(rate):
    samples = call(2, 1, 0.4, 1, 1.5, 0.5, 1.5, rate=rate)
    turns = ended(TurnFinder(rate), in_frames(samples, rate // 50))
    assert [len(each.samples) / rate for each in turns] == pytest.approx([3.45, 1.55], abs=0.2)
    for ours, at_once in zip(turns, ended(TurnFinder(rate), [samples]), strict=True):
        np.testing.assert_array_equal(ours.samples, at_once.samples)
    assert len(ended(TurnFinder(rate, pause=2), [samples])) == 0


def test_the_real_detector_keeps_its_state_between_pieces(monkeypatch):
    monkeypatch.undo()
    samples = call(1, 0.5, 1, rate=voice.RATE)
    in_pieces = np.concatenate(list(map(voice.LiveDetector(), in_frames(samples, 320))))
    np.testing.assert_allclose(in_pieces, voice.LiveDetector()(samples), atol=1e-5)
    assert in_pieces[:30].max() < voice.MIN_PROBABILITY < in_pieces[30:].max()


def test_a_click_is_no_turn():
    samples = call(2)
    samples[RATE : RATE + 200] = vowel(0.025, RATE)
    finder = TurnFinder(RATE)
    assert finder.feed(samples) + finder.finish() == []


def test_neither_silence_nor_endless_speech_piles_up():
    finder, most, turns = TurnFinder(RATE, longest=3), 0, []
    for piece in in_frames(call(10, 10)):
        turns += ended(finder, [piece])
        most = max(most, finder.held_bytes)
    assert len(turns) == 3
    assert most < 4 * RATE * 3.2


def test_a_stream_answers_each_turn_as_predict_does(model):
    samples, stream = call(1, 1, 1.5, 0.75, 1.5, 0.5), model.stream(sample_rate=RATE)
    answers = list(filter(None, map(stream.feed, in_frames(samples))))
    assert answers == [
        model.predict(s, sample_rate=r) for s, r in ended(TurnFinder(RATE), [samples])
    ]
    assert len(answers) == 2
    assert stream.finish()
    assert stream.finish() is None


def test_a_turn_is_begun_in_its_pause_and_again_if_the_dialogue_moves_on(model, monkeypatch):
    stream, begun, predict_all = model.stream(RATE), [], model.predict_all
    monkeypatch.setattr(model, "predict_all", lambda rows: begun.extend(rows) or predict_all(rows))
    for count, labels in ((1, None), (3, ["stay"])):
        assert stream.feed((call(1, 1, 0.55) * 2**15).astype(np.int16)) is None
        eventually(lambda count=count: len(begun) == min(count, 2))
        stream.labels = labels
        answer = stream.feed(call(1))
        assert len(begun) == count
    assert (answer.label, answer.confidence, answer.alternatives) == ("stay", 1, ())


def test_no_turn_of_a_long_piece_is_lost(model):
    stream = model.stream(RATE)
    assert stream.feed(call(1, 0.5, 1.5, 0.5, 1.5, 0.5))
    assert len(list(iter(stream.finish, None))) == 2


@pytest.mark.parametrize("piece", [b"\xff" * 160, [1, 2], np.zeros((2, 9)), [np.nan], [9000.0]])
def test_a_piece_of_unknown_scale_is_refused(model, piece):
    with pytest.raises(InputError):
        model.stream(RATE).feed(piece)


@pytest.mark.parametrize(("encoding", "subtype"), [("pcm16", "PCM_16"), ("mulaw", "ULAW")])
def test_a_call_over_a_socket(model, dial, encoding, subtype):
    first, second = (encoded(call(1, seconds, 1.2), subtype) for seconds in (1, 0.5))
    heard = soundfile.read(
        io.BytesIO(first), format="RAW", subtype=subtype, samplerate=RATE, channels=1
    )[0]
    expected = json.loads(json.dumps(model.stream(RATE).feed(heard).as_dict()))
    with dial(f"sample_rate={RATE}&encoding={encoding}") as socket:
        for frame in in_frames(first, 161):
            socket.send(frame)
        assert json.loads(socket.recv(GIVE_UP_SECONDS)) == expected
        socket.send(json.dumps({"labels": ["Stay"], "context": "Where to?", "explain": True}))
        socket.send(second[: len(second) * 2 // 3])
        socket.send(STOP)
        (answer,) = all_answers(socket)
    assert (answer["label"], answer["explanation"]["runner_up"]) == ("stay", None)


def test_twilios_messages(dial):
    start = {
        "tracks": ["inbound", "outbound"],
        "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1},
        "customParameters": {"labels": "play", "campaign": "7"},
    }
    messages = [{"event": "connected", "protocol": "Call"}, {"event": "start", "start": start}]
    tracks = {"inbound": call(1, 1, 4), "outbound": call(0.5, 0.5, 1.5, 0.5, 1.5, 1.5)}
    for frames in zip(*(in_frames(encoded(each, "ULAW")) for each in tracks.values()), strict=True):
        for track, frame in zip(tracks, frames, strict=True):
            media = {"track": track, "payload": base64.b64encode(frame).decode()}
            messages.append({"event": "media", "media": media})
    messages += [{"event": "dtmf", "dtmf": {"digit": "1"}}, {"event": "stop", "stop": {}}]
    with dial() as socket:
        for message in messages:
            socket.send(json.dumps(message))
        assert [each["label"] for each in all_answers(socket)] == ["play"]


@pytest.mark.parametrize(
    ("query", "messages", "fault"),
    [
        ("encoding=opus", [], "encoding must be pcm16 or mulaw"),
        ("sample_rate=1e9", [], "sample_rate must be from 4000 to 48000"),
        ("sampleRate=1", [], "sample_rate must be"),
        ("pause=0", [], "pause must be from"),
        ("labels=pay,other", [], "no class 'other'"),
        ("", ["{"], "not valid JSON"),
        ("", ['{"event": "media", "media": {"payload": "*"}}'], "not a message of Twilio's"),
        ("", [b"ab", '{"sample_rate": 16000}'], "cannot change"),
    ],
)
def test_a_bad_call_is_told_why(dial, query, messages, fault):
    with dial(query) as socket:
        for message in messages:
            socket.send(message)
        assert fault in all_answers(socket)[0]["detail"]
        assert socket.close_code == 1008


@pytest.mark.parametrize(
    ("limit", "value", "code"),
    [("MAX_CALLS", 0, 1013), ("MAX_WAITING_BYTES", 1000, 1013), ("PATIENCE_SECONDS", 0.05, 1008)],
)
def test_a_call_past_a_bound_is_closed(dial, client, monkeypatch, limit, value, code):
    monkeypatch.setattr(calls, limit, value)
    with dial() as socket:
        if limit == "MAX_WAITING_BYTES":
            socket.send(bytes(2000))
        assert all_answers(socket)[0]["detail"]
        assert socket.close_code == code
    eventually(lambda: "suc_streams 0.0" in client.get("/metrics").text)


def test_other_sites_pages_are_kept_out(dial, client):
    port = client.base_url.port
    for origin in ("https://theirs.example", "null", "http://127.0.0.1:1"):
        with pytest.raises(InvalidStatus, match="403"), dial(origin=origin):
            pass
    for origin in ("https://ours.example", f"http://127.0.0.1:{port}"):
        with dial(origin=origin) as socket:
            socket.send(STOP)
            assert (all_answers(socket), socket.close_code) == ([], 1000)
    # A site can point its own name at the service's address.
    rebound = {"origin": f"http://theirs.example:{port}", "host": f"theirs.example:{port}"}
    assert client.post("/predict", json={"text": "a"}, headers=rebound).status_code == 403


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium")
def test_the_page(client, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    soundfile.write(wav := tmp_path / "a.wav", call(0.5, 1, 1.5), RATE)
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags.append(f"--use-file-for-fake-audio-capture={wav}%noloop")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        ).new_page()
        requests, faults, cards = [], [], page.locator("article")
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(str(client.base_url))
        page.fill("#text", "pay my bill <img src=x>")
        page.press("#text", "Enter")
        expect(cards.locator(".label")).to_have_text("pay")
        expect(cards.locator(".nbest")).to_contain_text("<img src=x>")
        page.set_input_files("#file", wav)
        expect(cards).to_have_count(2, timeout=1000 * GIVE_UP_SECONDS)
        page.click("#talk")
        expect(cards).to_have_count(3, timeout=1000 * GIVE_UP_SECONDS)
        page.click("text=Stop")
        page.click("summary")
        page.fill("#labels", "other")
        page.press("#text", "Enter")
        expect(page.locator("#status")).to_contain_text("no class 'other'")
    assert not faults
    assert all(each.startswith(str(client.base_url)) for each in requests)
