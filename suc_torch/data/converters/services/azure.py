"""Azure AI Speech: short audio, the SDK's results, batch and fast transcription."""

from collections.abc import Iterator

from suc_torch.data.converters.services.segments import (
    SILENCE,
    Message,
    Segment,
    failure,
    hypotheses,
    objects,
    stored_elsewhere,
    unfinished,
)
from suc_torch.data.fields import parse_channel
from suc_torch.errors import InputError

_NO_WORDS_STATUSES = ("NoMatch", "InitialSilenceTimeout", "BabbleTimeout", "EndOfDictation")
# The spoken words are best, but Whisper models and fast transcription give only the written form.
_TEXT_FIELDS = ("lexical", "display", "displaytext", "text")


def read(messages: list[Message]) -> Iterator[Segment]:
    for message in messages:
        error = message.get("error", message)
        if error.keys() >= {"code", "message"}:
            raise failure(error["message"])
        if message.keys() >= {"self", "status"}:
            raise _job_error(message)
        if "recognizedphrases" in message:
            yield from _transcription(message, "recognizedphrases", "combinedrecognizedphrases")
        elif "combinedphrases" in message:
            yield from _transcription(message, "phrases", "combinedphrases")
        elif message.keys() & {"recognitionstatus", "nbest"}:
            yield _segment(message)
        else:
            raise KeyError("RecognitionStatus")


def _job_error(job: Message) -> InputError:
    if job["status"] == "Failed":
        return failure(job.get("properties", {}).get("error", {}).get("message", "Failed"))
    return stored_elsewhere(job["links"]["files"]) if job["status"] == "Succeeded" else unfinished()


def _transcription(message: Message, phrases_field: str, totals_field: str) -> list[Segment]:
    segments = [_segment(each) for each in objects(message, phrases_field)]
    # A silent channel has no phrase, and shows only among the channels' whole texts.
    heard = {each.channel for each in segments}
    totals = map(_segment, message.get(totals_field, []))
    return segments + [each for each in totals if each.channel not in heard] or [SILENCE]


def _segment(phrase: Message) -> Segment:
    status = phrase.get("recognitionstatus", "Success")
    if status in _NO_WORDS_STATUSES:
        return Segment(parse_channel(phrase["channel"]), []) if "channel" in phrase else SILENCE
    if status != "Success":
        raise failure(status)
    alternatives = phrase.get("nbest") or [phrase]
    fields = [name for name in _TEXT_FIELDS if name in alternatives[0]]
    if not fields:
        raise KeyError("Lexical")
    field = next((name for name in fields if any(each[name] for each in alternatives)), fields[0])
    return Segment(parse_channel(phrase.get("channel", 0)), hypotheses(alternatives, field))
