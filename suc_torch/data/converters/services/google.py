"""Google Cloud Speech-to-Text, v1 and v2.

The REST API leaves out every field that has its default value, and the Python client writes them.
"""

from collections.abc import Iterator

from suc_torch.data.converters.services.segments import (
    SILENCE,
    Message,
    Segment,
    failure,
    hypotheses,
    objects,
    quoted,
    stored_elsewhere,
    unfinished,
)
from suc_torch.data.fields import parse_channel, parse_flag
from suc_torch.errors import located

# Silence is told by what is missing, so what is there must be Google's.
_RESPONSE_FIELDS = {
    "@type",
    "error",
    "metadata",
    "requestid",
    "results",
    "speechadaptationinfo",
    "speecheventoffset",
    "speecheventtime",
    "speecheventtype",
    "usinglegacymodels",
}
_RESULT_FIELDS = {
    "channeltag",
    "isfinal",
    "languagecode",
    "resultendoffset",
    "resultendtime",
    "stability",
}
_ALTERNATIVE_FIELDS = {"confidence", "words"}

# By name or by number. A result may still follow these, unlike a time-out.
_SPEECH_EVENTS = (
    "END_OF_SINGLE_UTTERANCE",
    "SPEECH_ACTIVITY_BEGIN",
    "SPEECH_ACTIVITY_END",
    1,
    2,
    3,
)


def read(messages: list[Message]) -> Iterator[Segment]:
    for message in messages:
        _raise_error(message)
        if message.keys() & {"name", "done"}:
            if not message.get("done"):
                raise unfinished()
            yield from read([message["response"]])
        elif _is_batch(message):
            for uri, file in message["results"].items():
                with located(quoted(uri)):
                    segments = list(read([_batch_transcript(file)]))
                yield from (each._replace(recording=uri) for each in segments)
        elif message.get("results", []) != []:
            results = objects(message, "results")
            # An interim result need not be marked, but only a stream has several messages.
            streamed = len(messages) > 1 or any("stability" in each for each in results)
            yield from (_segment(each, streamed) for each in results)
        else:
            _check_empty_response(message)
            if message.get("speecheventtype") not in _SPEECH_EVENTS:
                yield SILENCE


def _raise_error(message: Message) -> None:
    status = message.get("error", {})
    if reason := status.get("message") or status.get("code"):
        raise failure(reason)


def _is_batch(message: Message) -> bool:
    results = message.get("results")
    return isinstance(results, dict) and bool(results) and all("://" in key for key in results)


def _batch_transcript(file: Message) -> Message:
    _raise_error(file)
    if "transcript" in file.get("inlineresult", {}):
        return file["inlineresult"]["transcript"]
    uri = file.get("cloudstorageresult", {}).get("uri") or file.get("uri")
    if uri and not file.get("transcript", {}).get("results"):
        raise stored_elsewhere(uri)
    return file["transcript"]


def _segment(result: Message, streamed: bool) -> Segment:
    if "alternatives" not in result and not result.keys() <= _RESULT_FIELDS:
        raise KeyError("alternatives")
    # With diarisation, the last result has no transcript, and repeats all the words.
    alternatives = [
        each for each in result.get("alternatives", []) if not each.keys() <= _ALTERNATIVE_FIELDS
    ]
    # Tags count from 1, and 0 means that the channels were not told apart.
    channel = max(0, parse_channel(result.get("channeltag", 0)) - 1)
    final = parse_flag(result.get("isfinal", not streamed), "isFinal")
    return Segment(channel, hypotheses(alternatives, "transcript"), final)


def _check_empty_response(message: Message) -> None:
    if uri := message.get("outputconfig", {}).get("gcsuri"):
        raise stored_elsewhere(uri)
    metadata = message.get("metadata", {})
    is_billed = "totalbilledtime" in message or "totalbilledduration" in metadata
    has_only_known_fields = (
        message.keys() <= _RESPONSE_FIELDS
        and metadata.keys() <= {"requestid"}
        # Deepgram acknowledges a request with a lone id too, but its ids are not numbers.
        and str(message.get("requestid", 0)).lstrip("-").isdecimal()
    )
    if not (is_billed or has_only_known_fields):
        raise KeyError("results")
