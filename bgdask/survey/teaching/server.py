"""The teaching page's server.

It listens on loopback, and answers only below a secret path, so neither other web pages nor other
users of the machine can drive it. No request names a file: images are known by their numbers.
"""

import json
import secrets
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from bgdask.errors import BgdaskError, UsageError
from bgdask.survey.compiling import compile_first
from bgdask.survey.sources import Where
from bgdask.survey.teaching.actions import Action, perform, report
from bgdask.survey.teaching.session import Session

MOST_BYTES = 4_000_000
_PAGE = {
    "": ("page.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
    "viewer.js": ("viewer.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Server(ThreadingHTTPServer):
    def __init__(self, session: Session, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise UsageError(f"port {port}: {error.strerror}") from None
        self.session, self.turn = session, threading.Lock()
        self.secret = secrets.token_urlsafe(18)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/{self.secret}/"


def survey_teach(images: Where, model: Where, port: int = 0) -> None:
    """Print the address of the teaching page, and serve it until interrupted.

    >>> bgdask.survey_teach("road", "road.model")
    """
    compile_first()
    with Server(Session(images, model), port) as server, suppress(KeyboardInterrupt):
        print(f"Open {server.url}\nEverything is saved as you go. Stop with Ctrl-C.", flush=True)
        server.serve_forever()
    with server.turn:  # A correction that is under way is finished first.
        pass


class _Handler(BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        if (name := self._resource()) not in _PAGE:
            return self._refuse(HTTPStatus.NOT_FOUND, "open the address that the command printed")
        file, kind = _PAGE[name]
        self._send(HTTPStatus.OK, kind, (files(__package__) / "page" / file).read_bytes())

    def do_POST(self) -> None:
        if self._resource() != "act":
            return self._refuse(HTTPStatus.FORBIDDEN, "open the address that the command printed")
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MOST_BYTES:
            return self._refuse(HTTPStatus.BAD_REQUEST, f"the limit is {MOST_BYTES:,} bytes")
        try:
            state = self._act(Action.model_validate_json(self.rfile.read(int(length))))
        except ValidationError as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, error.errors()[0]["msg"])
        except (BgdaskError, OSError) as error:
            return self._refuse(HTTPStatus.CONFLICT, str(error))
        self._send(HTTPStatus.OK, "application/json", json.dumps(state).encode())

    def log_message(self, *_: Any) -> None:
        """Requests hold the secret, and are of no interest."""

    def _act(self, action: Action) -> dict[str, Any]:
        with self.server.turn:
            session = self.server.session
            perform(session, action)
            return report(session, with_picture=session.place != action.place)

    def _resource(self) -> str | None:
        """The name after the secret, if the request can have come from our own page."""
        host = self.headers.get("Host", "")
        secret, slash, name = self.path.removeprefix("/").partition("/")
        ours = (
            host.partition(":")[0] in ("127.0.0.1", "localhost")
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and secrets.compare_digest(secret.encode(), self.server.secret.encode())
        )
        return name.partition("?")[0] if ours and slash else None

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self._send(status, "text/plain", why.encode(errors="backslashreplace"))

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        headers = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        with suppress(ConnectionError):  # The tab was closed.
            self.send_response(status)
            for name, value in (headers | _HEADERS).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
