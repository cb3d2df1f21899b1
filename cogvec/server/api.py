"""The JSON API, version 1. Every refusal is `{"error": cause}`."""

import secrets
from collections.abc import Callable

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from cogvec import __version__
from cogvec.attention.events import Event, Reply
from cogvec.hook.client import FAILED
from cogvec.server.messages import DaemonState, RecallAnswer, RecallRequest, WarmRequest
from cogvec.server.service import Service
from cogvec_indexer.errors import CogvecError

MAX_BODY_BYTES = 8 * 2**20


def create_app(service: Service, token: str, stop: Callable[[], None]) -> ASGIApp:
    """The routes are `async` because FastAPI would send a plain one to a thread twice."""
    app = FastAPI(title="cogvec", version=__version__, docs_url=None, redoc_url=None)

    @app.post("/v1/events")
    async def events(event: Event) -> Reply:
        """What to tell an agent after one event of its host."""
        return await run_in_threadpool(service.respond, event)

    @app.post("/v1/recall")
    async def recall(request: RecallRequest) -> RecallAnswer:
        """The passages that answer a query, as the files are now."""
        return await run_in_threadpool(service.recall, request)

    @app.post("/v1/warm")
    async def warm(request: WarmRequest) -> DaemonState:
        """Load vaults, and answer once they are ready."""
        await run_in_threadpool(service.warm, request.vaults)
        return await run_in_threadpool(service.state)

    @app.get("/v1/daemon")
    async def daemon() -> DaemonState:
        """What the daemon is doing."""
        return await run_in_threadpool(service.state)

    @app.post("/v1/stop")
    async def stop_soon() -> dict[str, bool]:
        """Exit, once the calls in progress have had a moment to finish."""
        stop()
        return {"stopping": True}

    for kind in (CogvecError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain)
    return _Guard(app, token)


class _Guard:
    """Turns away strangers and oversized bodies, before anything is read."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._expected = app, f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, answer = dict(scope["headers"]), self._app
        if not secrets.compare_digest(headers.get(b"authorization", b""), self._expected):
            answer = _refusal(401, "The token is missing or wrong.")
        elif b"transfer-encoding" in headers:
            answer = _refusal(411, "The request needs a Content-Length.")
        elif int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            answer = _refusal(413, f"The request is over {MAX_BODY_BYTES // 2**20} MB.")
        await answer(scope, receive, send)


async def _explain(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, CogvecError):
        return _refusal(FAILED, str(error))
    if isinstance(error, RequestValidationError):  # never the input itself, which may be a prompt
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        return _refusal(422, "; ".join(faults))
    if isinstance(error, HTTPException):
        return _refusal(422 if error.status_code == FAILED else error.status_code, error.detail)
    return _refusal(
        500, f"The daemon failed with {type(error).__name__}. See `cogvec daemon logs`."
    )


def _refusal(status: int, cause: str) -> JSONResponse:
    return JSONResponse({"error": cause.encode(errors="backslashreplace").decode()}, status)
