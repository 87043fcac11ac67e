"""Amazon Transcribe and its Call Analytics, each in batch or streamed."""

from collections.abc import Iterator
from typing import NamedTuple

from suc_torch.data.converters.services.segments import (
    SILENCE,
    Message,
    Segment,
    alternatives_of,
    failure,
    hypotheses,
    objects,
    quoted,
    stored_elsewhere,
    unfinished,
)
from suc_torch.data.fields import parse_channel, parse_nbest
from suc_torch.errors import InputError

_JOB_KINDS = ("transcriptionjob", "medicaltranscriptionjob", "callanalyticsjob")


class _Word(NamedTuple):
    start: float
    end: float
    text: str


def read(messages: list[Message]) -> Iterator[Segment]:
    for message in messages:
        _raise_unless_transcript(message)
        event = message.get("transcriptevent", message)
        if isinstance(event.get("transcript"), dict):
            results = objects(event["transcript"], "results")
            yield from [_streamed(each) for each in results] or [SILENCE]
        elif "transcript" in message:
            turns = objects(message, "transcript")
            yield from [_turn(each, "content") for each in turns] or [SILENCE]
        elif "utteranceevent" in message:
            yield _turn(message["utteranceevent"], "transcript")
        elif "categoryevent" not in message:
            yield from _batch(message["results"])


def _raise_unless_transcript(message: Message) -> None:
    if str(message.get("type")).endswith("Exception"):
        raise failure(message.get("message", message["type"]))
    for name, value in message.items():
        if name.endswith("exception") and value:
            raise failure(value.get("message", name))
        if name in _JOB_KINDS:
            _raise_unless_completed(value[f"{name}status"], value)
            links = value["transcript"]
            uri = links.get("transcriptfileuri") or links["redactedtranscriptfileuri"]
            raise stored_elsewhere(uri)
    _raise_unless_completed(message.get("jobstatus", message.get("status")), message)


def _raise_unless_completed(status: str | None, job: Message) -> None:
    if status == "FAILED":
        raise failure(job.get("failurereason", status))
    if status in ("QUEUED", "IN_PROGRESS"):
        raise unfinished()


def _streamed(result: Message) -> Segment:
    channel = _channel(result.get("channelid", "ch_0"))
    return Segment(channel, alternatives_of(result), final=not result["ispartial"])


def _turn(turn: Message, text_field: str) -> Segment:
    """Call Analytics names roles in place of channels, and the caller is the customer."""
    role = turn["participantrole"]
    if role not in ("AGENT", "CUSTOMER"):
        raise InputError(f"the role {quoted(role)} is neither AGENT nor CUSTOMER")
    if role == "AGENT":
        return SILENCE
    return Segment(None, hypotheses([turn], text_field), not turn.get("ispartial"))


def _batch(results: Message) -> list[Segment]:
    if not isinstance(results, dict):
        raise KeyError("transcripts")
    segments = results.get("segments", [])
    if channels := results.get("channellabels", {}).get("channels"):
        return _by_channel(segments, channels)
    if segments:
        return [Segment(0, alternatives_of(each)) for each in segments]
    return [Segment(0, hypotheses([each], "transcript")) for each in results["transcripts"][:1]]


def _by_channel(segments: list[Message], channels: list[Message]) -> list[Segment]:
    """Segments name no channel. Where times do not tell it, each channel keeps its one best."""
    items = {
        _channel(channel.get("channellabel", f"ch_{number}")): [
            item | item["alternatives"][0] for item in objects(channel, "items")
        ]
        for number, channel in enumerate(channels)
    }
    words = {number: _timed_words(listed) for number, listed in items.items()}
    placed = [Segment(_speaking_channel(each, words), alternatives_of(each)) for each in segments]
    placed = [each for each in placed if each.has_words]
    if any(each.channel is None for each in placed):
        placed = []
    return placed + [
        Segment(number, parse_nbest([_sentence(items[number])]))
        for number in sorted(items.keys() - {each.channel for each in placed})
    ]


def _speaking_channel(segment: Message, words: dict[int, set[_Word]]) -> int | None:
    """The one channel that has the segment's words or, failing those, that speaks during it."""
    best = _timed_words(segment["alternatives"][0].get("items", []))
    if known := {word for word in best if any(word in spoken for spoken in words.values())}:
        candidates = [number for number, spoken in words.items() if known <= spoken]
    else:
        start, end = float(segment["starttime"]), float(segment["endtime"])
        candidates = [
            number
            for number, spoken in words.items()
            if any(word.start < end and start < word.end for word in spoken)
        ]
    return candidates[0] if len(candidates) == 1 else None


def _timed_words(items: list[Message]) -> set[_Word]:
    return {
        _Word(float(item["starttime"]), float(item["endtime"]), item["content"])
        for item in items
        if "starttime" in item
    }


def _sentence(items: list[Message]) -> str:
    return "".join(
        ("" if item.get("type") == "punctuation" else " ") + item["content"] for item in items
    ).strip()


def _channel(label: str) -> int:
    return parse_channel(label.removeprefix("ch_"))
