"""`/health` and `/metrics`, for a load balancer and for Prometheus."""

import time
from collections.abc import Callable
from importlib.util import find_spec

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cogvec.http.errors import error_response
from cogvec.http.scope import AccessScope

_MISSING = "Metrics need an extra. In cogvec's clone, install '.[metrics]' with uv or pip."
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    """Counts and times requests. No label holds a name, a path or anything that a client chose."""

    def __init__(self, scope: AccessScope) -> None:
        import prometheus_client as prometheus

        own = self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=own)
        self._requests = prometheus.Counter(
            "cogvec_requests", "Requests answered.", ["route", "status"], registry=own
        )
        self._seconds = prometheus.Histogram(
            "cogvec_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=own
        )
        self._active = prometheus.Gauge("cogvec_requests_active", "Under way.", registry=own)
        pending = prometheus.Gauge("cogvec_pending_texts", "Not embedded yet.", registry=own)
        pending.set_function(lambda: sum(each.pending for each in scope.service.state().vaults))

    @classmethod
    def of(cls, scope: AccessScope) -> "Metrics | None":
        """None without the extra `metrics`."""
        return cls(scope) if find_spec("prometheus_client") else None

    def report(self) -> Response:
        """All metrics, in Prometheus's text format."""
        from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    def watching(self, app: ASGIApp) -> ASGIApp:
        """`app`, with each of its answers counted."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)
            started = time.perf_counter()

            async def note(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route = getattr(scope.get("route"), "path", "other")
                    self._requests.labels(route, message["status"]).inc()
                    self._seconds.labels(route).observe(time.perf_counter() - started)
                await send(message)

            with self._active.track_inprogress():
                return await app(scope, receive, note)

        return watched


def health_router(scope: AccessScope) -> APIRouter:
    """It needs no token, so it tells nothing but the state."""
    router = APIRouter(include_in_schema=False)

    @router.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> JSONResponse:
        workers = [
            each for each in scope.service.vaults.workers() if each.vault.root in scope.roots
        ]
        if all(root.is_dir() for root in scope.roots):
            if all(worker.vault.is_ready for worker in workers):
                return JSONResponse({"status": "ok"})
            if not any(worker.failure for worker in workers):
                return JSONResponse({"status": "loading"}, 503)
        return JSONResponse({"status": "failed"}, 503)

    return router


def metrics_router(report: Callable[[], Response] | None) -> APIRouter:
    """For the owner's token, and for one that was made for this."""
    router = APIRouter(include_in_schema=False)

    @router.get("/metrics")
    def metrics() -> Response:
        return report() if report else error_response(501, _MISSING)

    return router
