"""POST /predict and GET /health."""

import asyncio
import io
import json
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.formparsers import MultiPartException, MultiPartParser

from suc_torch.data.codecs import read_samples
from suc_torch.data.fields import parse_channel
from suc_torch.data.requests import make_request
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer
from suc_torch.serving.queue import RequestQueue

MAX_RECORDING_BYTES = 64 * 2**20
MAX_JSON_BYTES = 2**20
# A small upload can unpack to hundreds of megabytes.
RECORDINGS_IN_MEMORY = 8


def make_app(load: Callable[[], Model | Rescorer], channel: int | None = None) -> FastAPI:
    """`channel` is for recordings whose requests name none."""
    app = FastAPI(title="suc-torch", openapi_url=None)
    # Each thread that uses PyTorch gets a team of helpers, and OpenMP slows all the teams down
    # once they outnumber the cores. So the thread that runs the model also loads it.
    worker = ThreadPoolExecutor(max_workers=1)
    model = worker.submit(load).result()
    worker.submit(_warm_up, model).result()
    queue = RequestQueue(model.predict_all, worker)
    decoding = asyncio.Semaphore(RECORDINGS_IN_MEMORY)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "classes": len(model.labels) if isinstance(model, Model) else None}

    @app.post("/predict")
    async def predict(request: Request) -> JSONResponse:
        try:
            fields, recording = await _read(request)
            fields = {"channel": channel, **fields}
            if isinstance(model, Rescorer) and (recording or fields.get("nbest") is None):
                raise InputError("this is a rescoring model; send JSON with 'nbest'")
            if recording is None:
                prediction = await queue.answer(_from_json(fields))
            else:
                async with decoding:
                    utterance = await asyncio.to_thread(_from_recording, fields, recording)
                    prediction = await queue.answer(utterance)
        except InputError as error:
            raise HTTPException(422, str(error)) from error
        return JSONResponse(prediction.as_dict())

    return app


def _warm_up(model: Model | Rescorer) -> None:
    """Load and compile what a list needs, and a recording if the model was trained on any."""
    model.predict(nbest=["ready"])
    if isinstance(model, Model) and model.recogniser.acoustic_model.pinned_revision:
        model.predict(np.random.default_rng(0).normal(0, 0.1, 8000), sample_rate=8000)


async def _read(request: Request) -> tuple[Mapping[str, Any], bytes | None]:
    """The request's fields, and its recording if it has one."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        return await _read_form(request)
    limit = MAX_JSON_BYTES if kind.endswith("json") else MAX_RECORDING_BYTES
    body = b"".join([chunk async for chunk in _at_most(limit, request)])
    # `curl -d` sends JSON under another type, and no recording starts with a brace.
    if not (kind.endswith("json") or body.lstrip().startswith(b"{")):
        return request.query_params, body
    if len(body) > MAX_JSON_BYTES:
        raise _too_large(MAX_JSON_BYTES)
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError("the body is not valid JSON") from error
    if not isinstance(fields, dict):
        raise InputError('the body must be a JSON object, such as {"text": "pay my bill"}')
    return fields, None


async def _read_form(request: Request) -> tuple[Mapping[str, Any], bytes | None]:
    stream: Any = _at_most(MAX_RECORDING_BYTES, request)
    try:
        form = await MultiPartParser(request.headers, stream, max_files=1).parse()
    except (MultiPartException, ValueError) as error:
        raise InputError(f"the form cannot be read: {error}") from error
    fields = {name: value for name, value in form.items() if isinstance(value, str)}
    uploads = [await value.read() for value in form.values() if not isinstance(value, str)]
    await form.close()
    return {**request.query_params, **fields}, uploads[0] if uploads else None


async def _at_most(limit: int, request: Request) -> AsyncIterator[bytes]:
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise _too_large(limit)
        yield chunk


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"the request is over the limit, {limit // 2**20} MiB")


def _from_recording(fields: Mapping[str, Any], recording: bytes) -> Utterance:
    channel = None if fields["channel"] is None else parse_channel(fields["channel"])
    samples, rate = read_samples(io.BytesIO(recording))
    return make_request(samples, rate, channel, context=fields.get("context"))


def _from_json(fields: Mapping[str, Any]) -> Utterance:
    if fields.get("nbest") is not None:
        return make_request(nbest=fields["nbest"], context=fields.get("context"))
    if fields.keys() & {"audio", "emissions"}:
        raise InputError("upload the recording itself; a path or a URL is never opened")
    if fields.get("text") is None:
        raise InputError("send a recording, or JSON with 'nbest' or 'text'")
    return make_request(text=fields["text"], context=fields.get("context"))
