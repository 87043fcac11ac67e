"""What long, stalled and vanished clients can do to the others."""

import json
import select
import socket
import threading
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest

from suc_torch.model.rescorer import Rescored
from suc_torch.serving import calls, connections, lanes, service
from suc_torch.serving.app import make_app
from tests.servers import GIVE_UP_SECONDS, eventually, recording, served

COSTLY_LIST = json.dumps({"nbest": ["pay my bill " * 80] * 1000, "context": "hold"}).encode()


class HeldModel:
    """Answers with the context, and holds "hold" until it is released."""

    def __init__(self):
        self.seen, self.release = [], threading.Event()

    def predict(self, **_):
        pass

    def predict_all(self, utterances):
        contexts = [each.context for each in utterances]
        self.seen += contexts
        assert "hold" not in contexts or self.release.wait(GIVE_UP_SECONDS)
        return list(map(Rescored, contexts))


@pytest.fixture
def site(caplog, monkeypatch):
    """`send` opens a connection and writes to it. `waiting` counts the jobs in the lanes."""
    model, made, make_lane = HeldModel(), [], service.Lane
    monkeypatch.setattr(service, "Lane", lambda *given: made.append(make_lane(*given)) or made[-1])
    with served(make_app(lambda: model)) as (server, client), ExitStack() as sockets:

        def send(data):
            address = ("127.0.0.1", client.base_url.port)
            connection = sockets.enter_context(socket.create_connection(address, GIVE_UP_SECONDS))
            connection.sendall(data)
            return connection

        yield SimpleNamespace(
            model=model,
            server=server,
            client=client,
            send=send,
            waiting=lambda: sum(len(lane._waiting) for lane in made),
        )
        model.release.set()
    assert not [each for each in caplog.get_records("call") if each.exc_info]


def post(body, context="hold", missing=0):
    head = f"POST /predict?context={context} HTTP/1.1\r\nHost: a\r\n"
    return f"{head}Content-Length: {len(body) + missing}\r\n\r\n".encode() + body


def answer(connection):
    response = HTTPResponse(connection)
    response.begin()
    assert json.loads(response.read())
    assert response.status != 503 or int(response.headers["retry-after"]) > 0
    return response.status


def is_closed(connection):
    with suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


def assert_short_ones_are_answered(site):
    assert site.client.post("/predict", json={"nbest": ["pay"]}).status_code == 200
    assert site.client.post("/predict", files={"audio": recording(1)}).status_code == 200
    assert site.client.get("/health").status_code == 200


@pytest.mark.parametrize(
    ("body", "places"),
    [(recording(7, 4000), 64), (recording(31, 4000), 32), (COSTLY_LIST, 8)],
    ids=["7 s", "31 s", "costly list"],
)
def test_a_full_lane_of_long_ones_holds_up_nothing_else(site, body, places):
    accepted = [site.send(post(body))]
    eventually(lambda: site.model.seen)
    accepted += [site.send(post(body)) for _ in range(places + 1)]
    (refused,), _, _ = select.select(accepted, [], [], GIVE_UP_SECONDS)
    assert answer(refused) == 503
    assert_short_ones_are_answered(site)
    assert answer(site.send(post(recording(121, 4000, "FLAC")))) == 413
    site.model.release.set()
    assert {answer(each) for each in accepted if each is not refused} == {200}


def test_decoded_samples_count_against_the_lane(site, monkeypatch):
    monkeypatch.setattr(lanes, "MAX_WAITING_BYTES", 2**20)
    request = post(recording(40, 4000, "FLAC"))
    assert len(request) < 2**18
    site.send(request)
    eventually(lambda: site.model.seen)
    others = [site.send(request), site.send(request)]
    (refused,), _, _ = select.select(others, [], [], GIVE_UP_SECONDS)
    assert answer(refused) == 503


@pytest.mark.parametrize(
    "body",
    [b'{"text": "a", "context": "hold"}', recording(3), recording(10)],
    ids=["text", "3 s", "10 s"],
)
def test_64_ordinary_clients_are_never_refused(site, body):
    clients = [site.send(post(body)) for _ in range(64)]
    eventually(lambda: site.model.seen and site.waiting() + len(site.model.seen) == 64)
    site.model.release.set()
    assert set(map(answer, clients)) == {200}


def test_the_work_of_a_client_that_has_gone_is_dropped(site):
    running = site.send(post(recording(31, 4000)))
    eventually(lambda: site.model.seen)
    queued = site.send(post(recording(31, 4000), "gone"))
    uploading = site.send(post(b"RIFF", missing=100))
    eventually(lambda: len(site.server.server_state.tasks) == 3 and site.waiting())
    for connection in (running, queued, uploading):
        connection.close()
    eventually(lambda: not site.server.server_state.tasks)
    assert site.waiting() == 0
    site.model.release.set()
    assert answer(site.send(post(recording(31, 4000), "next"))) == 200
    assert site.model.seen == ["hold", "next"]


def test_stalled_requests_time_out_but_not_one_that_waits_its_turn(site, monkeypatch):
    patient = site.send(post(recording(31, 4000)))
    eventually(lambda: site.model.seen)
    for connection in site.server.server_state.connections:
        connection._due = 0
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 1.1)
    silent, headers = site.send(b""), site.send(b"POST /predict HTTP/1.1\r\n")
    upload = site.send(post(bytes(2**20), missing=1))
    assert (answer(headers), answer(upload)) == (408, 408)
    assert is_closed(silent)
    site.model.release.set()
    assert answer(patient) == 200


@pytest.mark.parametrize(
    ("limit", "piece"), [("PATIENCE_SECONDS", 1), ("MAX_UPLOAD_SECONDS", 1000)]
)
def test_a_trickle_times_out(site, monkeypatch, limit, piece):
    monkeypatch.setattr(connections, limit, 0.5)
    trickle = site.send(post(b"", missing=2**25))

    def is_answered():
        with suppress(ConnectionError):
            trickle.sendall(bytes(piece))
        return select.select([trickle], [], [], 0.02)[0]

    eventually(is_answered)
    assert answer(trickle) == 408


def test_stalled_connections_give_way_to_new_ones(site, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 4)
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 1000)
    patient = site.send(post(recording(31, 4000)))
    eventually(lambda: site.model.seen)
    oldest = site.send(post(b"RIFF", missing=1))
    eventually(lambda: len(site.server.server_state.tasks) == 2)
    for _ in range(20):
        site.send(b"POST /pre")
    assert answer(oldest) == 503
    assert_short_ones_are_answered(site)
    assert len(site.server.server_state.connections) <= 4
    site.model.release.set()
    assert answer(patient) == 200


def test_the_lanes_cannot_take_every_connection():
    places = [lane.places + lanes.MAX_BATCH_SIZE for lane in service.MODEL_LANES]
    places += [service.SHORT_READER_PLACES + 1, service.LONG_READER_PLACES + 1, calls.MAX_CALLS]
    assert sum(places) + 32 < connections.MAX_CONNECTIONS


def test_stalled_uploads_give_way_to_new_ones(site, monkeypatch):
    monkeypatch.setattr(connections, "MAX_ARRIVING_BYTES", 2**21)
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 1000)
    small = site.send(post(b'{"text": "a"', "small", missing=1))
    stalled = site.send(post(bytes(2**21 - 1000), missing=1))
    held = site.server.server_state.connections
    eventually(lambda: sum(getattr(each, "_held_bytes", 0) for each in list(held)) > 2**21 - 1000)
    assert answer(site.send(post(recording(20), "healthy"))) == 200
    assert answer(stalled) == 503
    small.sendall(b"}")
    assert answer(small) == 200


def test_a_client_that_never_reads_is_dropped(site, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(site.model, "predict_all", lambda _: [Rescored("a" * 2**25)])
    deaf = site.send(post(b'{"text": "a"}') * 2)
    assert select.select([deaf], [], [], GIVE_UP_SECONDS)[0]
    eventually(lambda: not site.server.server_state.connections)


def test_pipelined_requests_are_not_piled_up(site):
    pipelining = site.send(post(recording(1)))
    eventually(lambda: site.model.seen)
    pipelining.sendall(post(b'{"text": "a"}'))
    (connection,) = site.server.server_state.connections
    eventually(lambda: not connection.cycle.keep_alive)
    site.model.release.set()
    assert answer(pipelining) == 200
    assert is_closed(pipelining)


def test_shutdown_finishes_what_has_arrived_and_drops_the_rest(site, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 1000)
    whole, stalled = site.send(post(recording(1))), site.send(post(b"RIFF", missing=1))
    eventually(lambda: site.model.seen and len(site.server.server_state.tasks) == 2)
    site.server.should_exit = True
    assert answer(stalled) == 503
    site.model.release.set()
    assert answer(whole) == 200


def test_shutdown_does_not_wait_for_ever(site):
    site.server.config.timeout_graceful_shutdown = 0
    held = site.send(post(recording(1)))
    eventually(lambda: site.model.seen)
    site.server.should_exit = True
    assert answer(held) == 503
