"""The local web server, and the guards that keep other users and other web sites out of it."""

import errno
import logging
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from flask import Flask, Response, request, send_from_directory
from waitress.server import BaseWSGIServer, create_server
from xstatic.pkg import leaflet

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.editor.api import api
from toolseg_ros.labelling.editor.session import Session
from toolseg_ros.validation import MIB

USUAL_PORT = 8642
"""A browser keeps unsaved changes by port, and a tunnel names one, so it is the same each time."""

_LOOPBACK = "127.0.0.1"
_HOST_NAMES = (_LOOPBACK, "localhost", "[::1]")
_SERVER_OPTIONS = {"threads": 8, "max_request_body_size": 16 * MIB}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # No footage is left in the browser's cache.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Listening(NamedTuple):
    """A server that answers once it is `run`."""

    server: BaseWSGIServer
    port: int
    address: str


@contextmanager
def listen(port: int | None) -> Iterator[socket.socket]:
    """Take a port on loopback. None takes the usual one or, if that is busy, any."""
    try:
        listener = socket.create_server((_LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as fault:
        if port is not None or fault.errno != errno.EADDRINUSE:
            raise ToolsegError(
                f"cannot listen on that port ({fault}): choose with --port"
            ) from None
        listener = socket.create_server((_LOOPBACK, 0))
    with listener:
        yield listener


def make_server(session: Session, listener: socket.socket) -> Listening:
    """Serve a session under a new random token."""
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short wait is no news.
    options: dict[str, Any] = {"sockets": [listener], **_SERVER_OPTIONS}
    server = create_server(make_app(session, token), **options)
    assert isinstance(server, BaseWSGIServer)
    return Listening(server, port, f"http://{_LOOPBACK}:{port}/{token}/")


def make_app(session: Session, token: str) -> Flask:
    """Put the page and its API under `/TOKEN/`. A cookie would go to every port of the host."""
    page = Path(__file__).with_name("page")
    app = Flask(__name__, static_folder=page, static_url_path=f"/{token}/page")
    app.register_blueprint(api(session), url_prefix=f"/{token}")

    @app.before_request
    def guard() -> Response | None:
        reason = _why_refused(token)
        return Response(reason, 403, mimetype="text/plain") if reason else None

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get(f"/{token}/")
    def index() -> Response:
        return send_from_directory(page, "index.html")

    @app.get(f"/{token}/leaflet/<any('leaflet.js', 'leaflet.css'):name>")
    def library(name: str) -> Response:
        return send_from_directory(leaflet.BASE_DIR, name)

    return app


def _why_refused(token: str) -> str | None:
    # Any port passes: through `ssh -L` the browser names the tunnel's, not ours.
    host = request.headers.get("Host", "")
    name, _, port = host.rpartition(":")
    if (name if port.isdecimal() else host).lower() not in _HOST_NAMES:
        return "The editor answers only as localhost. From another computer, use ssh -L."
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        return "The editor does not answer other web pages."
    if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
        return "Open the whole address that `toolseg label edit` printed. It is new at each start."
    return None
