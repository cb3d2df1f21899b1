"""The HTTP app of `cogvec serve` and `cogvec ui`."""

import os
import re
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from mcp.server import streamable_http_manager as mcp_http
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp

from cogvec import __version__
from cogvec.http import team as team_routes
from cogvec.http.address import Address
from cogvec.http.auth import Guard, MemberApps
from cogvec.http.errors import ERROR_RESPONSES, explain_errors
from cogvec.http.health import Metrics, health_router, metrics_router
from cogvec.http.page import PageFiles, page_router
from cogvec.http.routes import notes_router, pool_router, schemas_router, users_router
from cogvec.http.scope import AccessScope
from cogvec.http.team import Team
from cogvec.mcp.server import Toolbox, mcp_server
from cogvec.workspace.home import Home
from cogvec_indexer.errors import CogvecError

TOKEN_VARIABLE = "COGVEC_TOKEN"
GRACE_SECONDS = 2

_TOKEN = re.compile(r"[!-~]{8,512}")
_KEEP_ALIVE_SECONDS = 300  # so that a hook's next prompt needs no new TLS handshake
_LOG = "the server's output"


def create_app(
    token: str, scope: AccessScope, team: Team | None = None, any_host: bool = False
) -> ASGIApp:
    """The app, which reaches only what `scope` allows. With a `team`, its tokens count too."""
    app, metrics = _owner_app(scope), Metrics.of(scope) if team else None
    managers, members = [_add_mcp(app, lambda _: Toolbox(scope.use_tool))], None
    if team:
        app.include_router(scraped := metrics_router(metrics.report if metrics else None))
        notes = _closed_app(team_routes.notes_router(team), team_routes.attached_router(team))
        managers.append(_add_mcp(notes, team.toolbox))
        members = MemberApps(
            team.member_with, {"write": notes, "read": notes, "metrics": _closed_app(scraped)}
        )

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        async with AsyncExitStack() as running:
            for manager in managers:
                await running.enter_async_context(manager.run())
            yield

    app.router.lifespan_context = lifespan
    guarded = Guard(app, token, members, any_host)
    return metrics.watching(guarded) if metrics else guarded


def create_server(app: ASGIApp, address: Address) -> uvicorn.Server:
    """A server that logs no request and trusts no proxy's headers."""
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        ssl_certfile=address.tls_cert,
        ssl_keyfile=address.tls_key,
    )
    return uvicorn.Server(config)


def serve(
    roots: list[Path],
    address: Address,
    announce: Callable[[str, str], None],
    *,
    named: bool = False,
    for_team: bool = False,
) -> None:
    """Serve until interrupted. `announce` gets the base URL and the owner's token.

    An agent is given an untrusted vault only if the user `named` it.
    """
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or secrets.token_urlsafe(32)
    if not _TOKEN.fullmatch(token):
        raise CogvecError(f"{TOKEN_VARIABLE} must be 8 to 512 ASCII characters, with no spaces.")
    scope = AccessScope(Home.locate(), roots, Path.cwd(), named)
    with (
        suppress(KeyboardInterrupt),
        closing(scope.service),
        closing(Team(scope)) as team,
        address.listen() as listener,
    ):
        for root in scope.roots:  # a broken config stops us here; the index loads meanwhile
            scope.vault(str(root))
        app = create_app(token, scope, team if for_team else None, address.has_own_name)
        server = create_server(app, address)
        with server.capture_signals():  # Python can lose a Ctrl-C that it raises inside an import
            announce(address.url(listener), token)
            server.run([listener])


def _owner_app(scope: AccessScope) -> FastAPI:
    """The JSON API and the page."""
    app = FastAPI(
        title="cogvec",
        version=__version__,
        docs_url=None,  # these pages load scripts from the network
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    bearer = Depends(HTTPBearer(auto_error=False))  # for the spec; `Guard` does the checking
    for router in (notes_router, users_router, schemas_router, pool_router, page_router):
        app.include_router(router(scope), responses=ERROR_RESPONSES, dependencies=[bearer])
    app.include_router(health_router(scope))
    app.router.default = PageFiles()  # a mount would turn the routes' 405 into its own 404
    explain_errors(app, _LOG)
    return app


def _closed_app(*routers: APIRouter) -> FastAPI:
    """An app that refuses all but these routes."""

    async def refuse(*_: object) -> None:
        raise HTTPException(403, "This token may not use this route.")

    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for router in routers:
        app.include_router(router)
    app.router.default = refuse
    explain_errors(app, _LOG)
    return app


def _add_mcp(
    app: FastAPI, toolbox_of: Callable[[Any], Toolbox]
) -> mcp_http.StreamableHTTPSessionManager:
    # With no MCP sessions, a client carries on after the server's restart.
    manager = mcp_http.StreamableHTTPSessionManager(
        mcp_server(toolbox_of), json_response=True, stateless=True
    )
    app.routes.append(Route("/mcp", mcp_http.StreamableHTTPASGIApp(manager), methods=["POST"]))
    return manager
