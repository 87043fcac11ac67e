"""From the body of a request to an utterance."""

import io
import json
import re
from collections.abc import AsyncGenerator, Coroutine, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from suc_torch.data.codecs import read_samples
from suc_torch.data.fields import parse_channel, parse_flag
from suc_torch.data.requests import make_request
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError

MAX_RECORDING_BYTES = 64 * 2**20
MAX_TEXT_BYTES = 2**20
MAX_FORM_FIELDS = 32
FORM_PIECE_BYTES = 2**16
HEADERLESS_TYPES = {"audio/basic": ".ulaw", "audio/pcmu": ".ulaw", "audio/pcma": ".alaw"}
MULTIPART = "multipart/form-data"
URLENCODED = "application/x-www-form-urlencoded"
OPENING_BYTES = 256

# An audio header can start like a field, but it has zero bytes.
_URLENCODED_OPENING = re.compile(rb"[\w.%+\[\]-]+=[^\0]*")


class TooLargeError(InputError):
    """A body is past the limit of bytes."""


class Query(NamedTuple):
    utterance: Utterance
    explain: bool = False


class _Recording(NamedTuple):
    content: bytes
    suffix: str


@dataclass(frozen=True)
class Body:
    """`defaults` holds the fields that the query or the service's settings give."""

    content: bytes
    content_type: str
    defaults: Mapping[str, Any]

    def is_text(self) -> bool:
        return self._is_json() or self._is_urlencoded()

    def read(self, max_seconds: float, lists_only: bool) -> Query:
        fields, recording = self._parts()
        if lists_only and (recording or fields.get("nbest") is None):
            raise InputError("this is a rescoring model; send JSON with 'nbest'")
        speech = (
            _read_recording(fields, recording, max_seconds) if recording else _read_text(fields)
        )
        request = make_request(**speech, context=fields.get("context"), labels=fields.get("labels"))
        return Query(request, parse_flag(fields.get("explain") or False, "explain"))

    def _parts(self) -> tuple[Mapping[str, Any], _Recording | None]:
        kind = _media_type(self.content_type)
        if kind == MULTIPART:
            fields, recording = _run_at_once(_parse_multipart(self.content, self.content_type))
            return {**self.defaults, **fields}, recording
        if not self.is_text():
            return self.defaults, _Recording(self.content, HEADERLESS_TYPES.get(kind, ""))
        check_bytes(len(self.content), MAX_TEXT_BYTES)
        if self._is_json():
            return {**self.defaults, **parse_json(self.content)}, None
        return {**self.defaults, **_parse_urlencoded(self.content)}, None

    def _is_json(self) -> bool:
        kind = _media_type(self.content_type)
        if kind == MULTIPART or kind in HEADERLESS_TYPES:
            return False
        # `curl -d` sends JSON under another type, and no header starts with a brace.
        return kind.endswith("json") or self.content[:OPENING_BYTES].lstrip().startswith(b"{")

    def _is_urlencoded(self) -> bool:
        # `curl --data-binary` sends recordings under this type too.
        is_declared = _media_type(self.content_type) == URLENCODED
        return is_declared and bool(_URLENCODED_OPENING.fullmatch(self.content[:OPENING_BYTES]))


def byte_limit(content_type: str) -> int:
    return MAX_TEXT_BYTES if _media_type(content_type).endswith("json") else MAX_RECORDING_BYTES


def check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise TooLargeError(f"the request is over the limit, {limit // 2**20} MiB")


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def parse_json(content: bytes | str) -> Mapping[str, Any]:
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError("the body is not valid JSON") from error
    if not isinstance(fields, dict):
        raise InputError('the body must be a JSON object, such as {"text": "pay my bill"}')
    return fields


def _parse_urlencoded(content: bytes) -> dict[str, str]:
    try:
        return dict(parse_qsl(content.decode(), max_num_fields=MAX_FORM_FIELDS))
    except ValueError as error:
        raise InputError(f"the form cannot be read: {error}") from error


def _run_at_once[R](coroutine: Coroutine[Any, Any, R]) -> R:
    """For one that never waits. After an error, `asyncio.run` would keep the upload in a cycle."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("the form's parser needs an event loop")


async def _parse_multipart(
    content: bytes, content_type: str
) -> tuple[dict[str, str], _Recording | None]:
    """A browser also sends the fields that were left empty, and those are left out."""

    async def pieces() -> AsyncGenerator[bytes]:
        for start in range(0, len(content), FORM_PIECE_BYTES):
            yield content[start : start + FORM_PIECE_BYTES]

    headers = Headers({"content-type": content_type})
    parser = MultiPartParser(headers, pieces(), max_files=1, max_fields=MAX_FORM_FIELDS)
    parser.spool_max_size = len(content)  # So nothing goes to disk.
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise InputError(f"the form cannot be read: {error}") from error
    fields, recording = {}, None
    for name, value in form.multi_items():
        if isinstance(value, UploadFile):
            if value.size:
                recording = _Recording(await value.read(), _suffix(value))
        elif value:
            fields[name] = value
    await form.close()
    return fields, recording


def _suffix(upload: UploadFile) -> str:
    declared = HEADERLESS_TYPES.get(_media_type(upload.content_type or ""), "")
    return PurePath(upload.filename or "").suffix or declared


def _read_recording(
    fields: Mapping[str, Any], recording: _Recording, max_seconds: float
) -> dict[str, Any]:
    channel = None if fields.get("channel") is None else parse_channel(fields["channel"])
    file = io.BytesIO(recording.content)
    samples, rate = read_samples(file, max_seconds=max_seconds, suffix=recording.suffix)
    return {"audio": samples, "sample_rate": rate, "channel": channel}


def _read_text(fields: Mapping[str, Any]) -> dict[str, Any]:
    if fields.get("nbest") is not None:
        return {"nbest": fields["nbest"]}
    if fields.keys() & {"audio", "emissions"}:
        raise InputError("upload the recording itself; a path or a URL is never opened")
    if fields.get("text") is None:
        raise InputError("send a recording, or JSON or a form with 'nbest' or 'text'")
    return {"text": fields["text"]}
