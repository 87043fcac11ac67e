"""POST /predict and GET /health."""

import asyncio
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from suc_torch.data.codecs import TooLongError
from suc_torch.errors import InputError
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer
from suc_torch.serving.bodies import Body, TooLargeError, byte_limit, check_bytes
from suc_torch.serving.connections import RETRY_AFTER_SECONDS
from suc_torch.serving.lanes import BusyError
from suc_torch.serving.service import Service

MAX_SECONDS = 120.0


def make_app(
    load: Callable[[], Model | Rescorer],
    channel: int | None = None,
    max_seconds: float = MAX_SECONDS,
) -> FastAPI:
    """`channel` is for recordings whose requests name none."""
    app = FastAPI(title="suc-torch", openapi_url=None)
    service = Service(load, max_seconds)
    model = service.model

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "classes": len(model.labels) if isinstance(model, Model) else None}

    async def predict(request: Request) -> JSONResponse:
        try:
            body = await _receive(request, channel)
            with _cancelled_if_client_goes(request):
                utterance = await service.read(body)
                del body  # Up to 64 MiB, which no lane counts from here on.
                if isinstance(utterance, InputError):
                    return _refusal(utterance)
                result = await service.predict(utterance)
        except InputError as error:
            return _refusal(error)
        except BusyError:
            return _unavailable("too many requests of this length are waiting")
        except (ClientDisconnect, asyncio.CancelledError):
            # Uvicorn would log a traceback. A client is still there only if shutdown cancelled it.
            return _unavailable("the service is stopping")
        return (
            _refusal(result) if isinstance(result, InputError) else JSONResponse(result.as_dict())
        )

    app.add_route("/predict", predict, methods=["POST"])
    return app


async def _receive(request: Request, channel: int | None) -> Body:
    content_type = request.headers.get("content-type", "")
    limit = byte_limit(content_type)
    check_bytes(int(request.headers.get("content-length", 0)), limit)
    with io.BytesIO() as content:
        async for chunk in request.stream():
            content.write(chunk)
            check_bytes(content.tell(), limit)
        return Body(content.getvalue(), content_type, {"channel": channel, **request.query_params})


@contextmanager
def _cancelled_if_client_goes(request: Request) -> Iterator[None]:
    async def watch(handler: asyncio.Task[Any] | None) -> None:
        if (await request.receive())["type"] == "http.disconnect" and handler:
            handler.cancel()

    watcher = asyncio.create_task(watch(asyncio.current_task()))
    try:
        yield
    finally:
        watcher.cancel()


def _refusal(error: InputError) -> JSONResponse:
    is_past_limit = isinstance(error, TooLongError | TooLargeError)
    return JSONResponse({"detail": str(error)}, 413 if is_past_limit else 422)


def _unavailable(detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail}, 503, {"Retry-After": str(RETRY_AFTER_SECONDS)})
