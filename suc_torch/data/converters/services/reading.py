"""From a service's files to utterances, each with the caller's N-best list."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import reduce
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from suc_torch.data.converters.services import amazon, azure, deepgram, google
from suc_torch.data.converters.services.segments import SILENCE, Message, Segment, quoted
from suc_torch.data.utterance import Hypothesis, NBest, Utterance
from suc_torch.errors import InputError, first_line, located, raise_faults
from suc_torch.files import read_text

log = logging.getLogger(__name__)

MAX_JOINED_HYPOTHESES = 20

SERVICES: dict[str, Callable[[list[Message]], Iterator[Segment]]] = {
    "google": google.read,
    "azure": azure.read,
    "amazon": amazon.read,
    "deepgram": deepgram.read,
}

_WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
_NOT_BLANK = re.compile(r"\S")


class _Recording(NamedTuple):
    name: str
    uri: str
    nbest: NBest


def read_service(service: str, path: Path, channel: int | None) -> list[Utterance]:
    """Read a file, or each in a folder. An id is the file's name, or in a batch the recording's."""
    folder = path if path.is_dir() else path.parent
    files = [path]
    if path.is_dir():
        files = sorted(p for p in path.rglob("[!.]*") if p.suffix.lower() in (".json", ".jsonl"))
    if not files:
        raise InputError(f"{path}: the folder holds no .json file")
    recordings, faults = [], []
    for file in files:
        try:
            text = read_text(file)
            with located(file):
                found = _segments_by_uri(service, text)
            file_name = file.relative_to(folder).with_suffix("").as_posix()
            for uri, segments in found.items():
                nbest = _callers_nbest(segments, channel, f"{file}: {quoted(uri)}" if uri else file)
                recordings.append(_Recording(PurePosixPath(uri).stem or file_name, uri, nbest))
        except InputError as error:
            faults.append(error)
    raise_faults(faults)
    with located(path):
        return _utterances(recordings)


def _utterances(recordings: list[_Recording]) -> list[Utterance]:
    uses = Counter(each.name for each in recordings)
    utterances = {}
    for name, uri, nbest in recordings:
        # Recordings in different folders of a bucket may share a name.
        key = uri if uri and uses[name] > 1 else name
        if key in utterances:
            raise InputError(f"there are two results for {quoted(key)}")
        utterances[key] = Utterance(key, nbest=nbest)
    return list(utterances.values())


def _segments_by_uri(service: str, text: str) -> dict[str, list[Segment]]:
    found = defaultdict(list)
    try:
        for segment in SERVICES[service](list(_messages(text))):
            found[segment.recording].append(segment)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON at line {error.lineno} ({error.msg})") from error
    except _WRONG_SHAPE as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else first_line(error)
        raise InputError(f"this is not {service}'s output ({cause})") from error
    if not found:
        raise InputError("it holds no final result")
    return found


def _callers_nbest(segments: list[Segment], channel: int | None, place: object) -> NBest:
    with located(place):
        segments = _callers_segments(segments, channel)
        lists = [each.nbest for each in segments if each.final and each.has_words]
        is_cut_off = _ends_in_interim_words(segments)
        is_all_interim = {each.final for each in segments} == {False}
        if is_all_interim or (is_cut_off and not lists):
            raise InputError("the stream ends with no final result")
    if is_cut_off:
        log.warning("warning: %s: the stream's last words are not final, and are left out", place)
    if len(lists) < 2:
        return lists[0] if lists else []
    # The cheapest joins, where a hypothesis costs its rank in its own segment.
    ranked = ([(rank, each.text) for rank, each in enumerate(nbest)] for nbest in lists)
    return [Hypothesis(text) for _, text in reduce(_join, ranked)]


def _callers_segments(segments: list[Segment], channel: int | None) -> list[Segment]:
    if channel is None:
        if len({each.channel for each in segments if each.final and each.has_words}) > 1:
            raise InputError("there is speech on several channels; name the caller's, as channel=0")
        return segments
    numbers = [each.channel for each in segments if each.channel is not None]
    if numbers and channel > (last := max(numbers)):
        raise InputError(f"there is no channel {channel}; counting from 0, the last is {last}")
    return [each for each in segments if each.channel in (channel, None)]


def _ends_in_interim_words(segments: list[Segment]) -> bool:
    # SILENCE may be no more than a stream's closing message, so it settles nothing.
    latest = {each.channel: each for each in segments if each is not SILENCE}
    return any(each.has_words and not each.final for each in latest.values())


def _join(before: list[tuple[int, str]], after: list[tuple[int, str]]) -> list[tuple[int, str]]:
    pairs = ((a + b, f"{first} {second}".strip()) for a, first in before for b, second in after)
    return sorted(pairs, key=lambda pair: pair[0])[:MAX_JOINED_HYPOTHESES]


def _messages(text: str) -> Iterator[Message]:
    """One response, or a stream of them, one after another or in a list."""
    decoder = json.JSONDecoder(object_hook=_in_one_style)
    position = 0
    while (start := _NOT_BLANK.search(text, position)) or not position:
        value, position = decoder.raw_decode(text, start.start() if start else 0)
        for message in value if isinstance(value, list) else [value]:
            if not isinstance(message, dict):
                raise ValueError("a message is not a JSON object")
            yield message


def _in_one_style(fields: dict[str, Any]) -> Message:
    """Client libraries spell field names differently. A key that is a URI stays as it is."""
    return {
        key if "://" in key else key.lower().replace("_", ""): value
        for key, value in fields.items()
        if value is not None
    }
