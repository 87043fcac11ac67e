"""The service's routes."""

import asyncio
import io
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect

from suc_torch.data.codecs import TooLongError
from suc_torch.data.utterance import Utterance
from suc_torch.errors import InputError
from suc_torch.model.explanation import Answer
from suc_torch.model.model import Model
from suc_torch.model.rescorer import Rescorer
from suc_torch.serving import origins as sites
from suc_torch.serving import schemas
from suc_torch.serving.bodies import Body, TooLargeError, byte_limit, check_bytes
from suc_torch.serving.calls import Calls
from suc_torch.serving.connections import RETRY_AFTER_SECONDS
from suc_torch.serving.journal import Journal
from suc_torch.serving.lanes import BusyError
from suc_torch.serving.metrics import Metrics
from suc_torch.serving.service import Service

MAX_SECONDS = 120.0
PAGE = Path(__file__).with_name("page")
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"
}
SUMMARY = "Classifies spoken requests. Live calls go to the WebSocket /stream."


def make_app(
    load: Callable[[], Model | Rescorer],
    channel: int | None = None,
    max_seconds: float = MAX_SECONDS,
    origins: Collection[str] = (),
    journal: Journal | None = None,
) -> FastAPI:
    """`channel` is for recordings whose requests name none. `origins` are sites to let in."""
    # FastAPI's pages for reading the schema would load their scripts from another site.
    app = FastAPI(title="suc-torch", summary=SUMMARY, docs_url=None, redoc_url=None)
    service = Service(load, max_seconds)
    model, metrics = service.model, Metrics(service.waiting)

    async def record(request: Utterance, answer: Answer, endpoint: str, since: float) -> None:
        metrics.count(answer, endpoint, time.perf_counter() - since)
        if journal:
            await asyncio.to_thread(journal.add, request, answer)

    calls = Calls(service, metrics, record)

    async def respond(request: Request) -> JSONResponse:
        if not sites.is_allowed(request.headers, origins):
            return JSONResponse({"detail": sites.REFUSAL}, 403)
        try:
            body, since = await _receive(request, channel), time.perf_counter()
            with _cancelled_if_client_goes(request):
                query = await service.read(body)
                del body  # Up to 64 MiB, which no lane counts from here on.
                if isinstance(query, InputError):
                    return _refusal(query)
                result = await service.predict(query)
        except InputError as error:
            return _refusal(error)
        except BusyError:
            return _unavailable("too many requests of this length are waiting")
        except ClientDisconnect, asyncio.CancelledError:
            # Uvicorn would log a traceback. A client is still there only if shutdown cancelled it.
            return _unavailable("the service is stopping")
        if isinstance(result, InputError):
            return _refusal(result)
        await record(query.utterance, result, "predict", since)
        return JSONResponse(result)

    @app.post(
        "/predict",
        response_model=schemas.Prediction | schemas.Rescored,
        responses=schemas.REFUSALS,
        openapi_extra=schemas.predict_request(),
    )
    async def predict(request: Request) -> JSONResponse:
        if (response := await respond(request)).status_code != 200:
            metrics.refusals.labels(response.status_code).inc()
        return response

    @app.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        if sites.is_allowed(socket.headers, origins):
            await calls.take(socket)
        else:
            metrics.refusals.labels(403).inc()
            await socket.send_denial_response(JSONResponse({"detail": sites.REFUSAL}, 403))

    @app.get("/health")
    async def health() -> schemas.Health:
        return schemas.Health(
            status="ok", classes=len(model.labels) if isinstance(model, Model) else None
        )

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", response_class=HTMLResponse)
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers=PAGE_HEADERS)

    app.mount("/page", StaticFiles(directory=PAGE))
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
