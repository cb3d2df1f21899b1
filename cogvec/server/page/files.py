"""The page's files, under a policy that lets them reach nothing but this server."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

_FOLDER = Path(__file__).with_name("static")
# Not `mimetypes`: on Windows it reads the registry, which may call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class PageFiles:
    """An ASGI app. The files hold nothing of the user's, so they need no token."""

    def __init__(self) -> None:
        found = (file for file in _FOLDER.rglob("*") if file.suffix in _TYPES)
        self._files = {f"/{file.relative_to(_FOLDER).as_posix()}": file for file in found}
        self._files["/"] = _FOLDER / "index.html"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (file := self._files.get(scope["path"])):
            raise HTTPException(404, "There is no such route or file.")
        if scope.get("method") not in ("GET", "HEAD"):
            raise HTTPException(405, "The page's files can only be read.", {"Allow": "GET, HEAD"})
        await Response(file.read_bytes(), 200, _HEADERS, _TYPES[file.suffix])(scope, receive, send)
