"""Deepgram: recordings, streams, and the turns of its Flux models."""

from collections.abc import Iterator

from suc_torch.data.converters.services.segments import (
    Message,
    Segment,
    alternatives_of,
    failure,
    hypotheses,
    objects,
    quoted,
)
from suc_torch.data.fields import parse_channel, parse_flag
from suc_torch.data.utterance import NBest

_TYPES_WITHOUT_WORDS = (
    "Close",
    "ConfigureFailure",
    "ConfigureSuccess",
    "Connected",
    "Metadata",
    "Open",
    "SpeechStarted",
    "UtteranceEnd",
    "Warning",
)


def read(messages: list[Message]) -> Iterator[Segment]:
    turns: dict[int, NBest] = {}
    for message in messages:
        kind = message.get("type", "Results")
        if kind == "Error" or message.keys() & {"errcode", "category"}:
            reasons = (message.get(name) for name in ("errmsg", "description", "message", "code"))
            raise failure(next(filter(None, reasons), "Error"))
        if kind == "Results":
            yield from _results(message)
        elif kind == "TurnInfo":
            # Each message has the whole turn so far. The last counts, be it EndOfTurn or not:
            # Flux answers the closing of a stream with any of its events.
            turns[message["turnindex"]] = hypotheses([message], "transcript")
        elif kind not in _TYPES_WITHOUT_WORDS:
            raise ValueError(f"a message has the unknown type {quoted(kind)}")
    yield from (Segment(0, nbest) for nbest in turns.values())


def _results(message: Message) -> Iterator[Segment]:
    if isinstance(message.get("channel"), dict):
        number = parse_channel(message.get("channelindex", [0])[0])
        final = parse_flag(message.get("isfinal", False), "is_final")
        yield Segment(number, alternatives_of(message["channel"]), final)
    elif isinstance(message["results"], dict):
        for number, channel in enumerate(objects(message["results"], "channels")):
            yield Segment(number, alternatives_of(channel))
    else:
        raise KeyError("channels")
