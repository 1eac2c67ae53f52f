"""The page's server. It listens on loopback, and answers only its own page, at an address with a key."""

import secrets
import socket
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fewnode.core.errors import InputError
from fewnode.core.progress import spelling
from fewnode.labelling.actions import perform
from fewnode.labelling.exports import export
from fewnode.labelling.session import Session

LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_PAGE, _PARTS = files("fewnode.labelling") / "page", files("fewnode.report") / "templates"
_FILES = {
    "": (_PAGE / "label.html", "text/html"),
    "parts.css": (_PARTS / "parts.css", "text/css"),
    "label.css": (_PAGE / "label.css", "text/css"),
    "parts.js": (_PARTS / "parts.js", "text/javascript"),
    **{
        f"{name}.js": (_PAGE / f"{name}.js", "text/javascript")
        for name in ("label", "question", "lists", "progress")
    },
}


class Server:
    """Takes its port at once, so that a port in use is known before the slow work. Port 0 is any free one."""

    def __init__(self, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another `port=`."
            ) from error
        # Otherwise a reply's body waits 40 ms behind its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._key = secrets.token_urlsafe(16)
        self.address = f"http://{LOOPBACK}:{self._socket.getsockname()[1]}/{self._key}/"
        self._running: uvicorn.Server | None = None

    def run(self, session: Session, read_with: Mapping[str, Any] | None = None) -> None:
        """Serve until interrupted or stopped."""
        app = _guarded(_app(session, read_with or {}), self._key)
        settings = uvicorn.Config(app, log_level="error", lifespan="off", ws="none", proxy_headers=False)
        self._running = uvicorn.Server(settings)
        self._running.run([self._socket])

    def stop(self) -> None:
        if self._running is not None:
            self._running.should_exit = True

    def close(self) -> None:
        self._socket.close()


def _guarded(app: ASGIApp, key: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, offered = headers.get("host", ""), scope["path"].removeprefix("/").partition("/")[0]
        # Any port will do, since a tunnel may give the page another.
        own = host.partition(":")[0] in (LOOPBACK, "localhost")
        own &= headers.get("origin", f"http://{host}") == f"http://{host}"
        keyed = secrets.compare_digest(offered.encode(errors="replace"), key.encode())
        refusal = PlainTextResponse("Open the address that `fewnode label` printed.", 403, _HEADERS)
        await (app if own and keyed else refusal)(scope, receive, send)

    return guard


def _app(session: Session, read_with: Mapping[str, Any]) -> Starlette:
    def page(request: Request) -> Response:
        if (name := request.path_params["name"]) not in _FILES:
            return PlainTextResponse("Not found.", 404, _HEADERS)
        path, media_type = _FILES[name]
        return Response(path.read_bytes(), headers=_HEADERS, media_type=media_type)

    def download(request: Request) -> Response:
        content = export(session.settled(), request.path_params["name"], read_with)
        return Response(content, headers=_HEADERS, media_type="application/octet-stream")

    async def call(request: Request) -> Response:
        reply = await run_in_threadpool(perform, session, request.path_params["name"], await request.body())
        return JSONResponse(reply, headers=_HEADERS)

    def refuse(request: Request, error: Exception) -> Response:
        return JSONResponse({"error": spelling.get()(str(error))}, 400, _HEADERS)

    routes = [
        Route("/{key}/api/{name}", call, methods=["POST"]),
        Route("/{key}/export/{name}", download),
        Route("/{key}/{name:path}", page),
    ]
    return Starlette(routes=routes, exception_handlers={InputError: refuse})
