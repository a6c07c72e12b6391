"""A Flask server for one page, bound to the loopback interface."""

import hashlib
import re
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from socketserver import TCPServer
from typing import Any, Optional, Tuple

from flask import Flask, Response, abort, request, send_from_directory
from werkzeug.exceptions import HTTPException
from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler

from harness.errors import UserError
from harness.logs import logger

HOST = "127.0.0.1"
# Any port matches, since `ssh -L` may forward from another one.
LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
MAX_UPLOAD_BYTES = 30 * 10**6
UPLOAD_LIMIT_MESSAGE = (
    f"The file is over the limit of {MAX_UPLOAD_BYTES // 10**6} MB; upload a smaller image."
)
RESPONSE_HEADERS = {
    "Cache-Control": "no-store",  # the same port may serve another run next time
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(page_directory: Path, weights: dict, default_port: int) -> Flask:
    """Creates an app that serves a page's static files and reports errors as `{"error": text}`.

    Args:
        page_directory: Served under /page, with its index.html at /. The files in `static/` are
            served under /shared.
        weights: The model's arrays, by name. They are hashed into the X-Run header, by which an
            open page detects that its port now serves another run or checkpoint.
        default_port: The port that `serve_app` tries first if `port` is None.
    """
    weight_bytes = b"".join(weights[name].tobytes() for name in sorted(weights))
    run_id = hashlib.sha256(weight_bytes).hexdigest()
    app = Flask(__name__, static_url_path="/shared")
    app.config.update(MAX_CONTENT_LENGTH=MAX_UPLOAD_BYTES, DEFAULT_PORT=default_port)
    app.before_request(_reject_cross_origin_requests)

    @app.before_request
    def reject_large_uploads() -> None:
        # Werkzeug 2.2 applies MAX_CONTENT_LENGTH only to form data.
        if (request.content_length or 0) > MAX_UPLOAD_BYTES:
            abort(413, UPLOAD_LIMIT_MESSAGE)

    @app.get("/")
    @app.get("/page/<name>")
    def get_page_file(name: str = "index.html") -> Response:
        return send_from_directory(page_directory, name)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update({**RESPONSE_HEADERS, "X-Run": run_id})
        if request.path.endswith(".js") and response.status_code == 200:
            response.mimetype = "text/javascript"  # the Windows registry may give text/plain
        return response

    @app.errorhandler(UserError)
    def handle_user_error(error: UserError) -> Tuple[dict, int]:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def handle_http_error(error: Any) -> Tuple[dict, int]:
        cause = getattr(error, "original_exception", None)  # a route's unhandled exception
        message = f"{request.path} failed: {type(cause).__name__}: {cause}"
        return {"error": message if cause else error.description}, error.code

    return app


def create_server(app: Flask, port: Optional[int]) -> "LoopbackServer":
    """Binds to `port`. 0 means any free port, and None the app's default port if that is free."""
    if port is None:
        default_port = app.config["DEFAULT_PORT"]
        with suppress(UserError):
            return create_server(app, default_port)
        logger.warning(f"Port {default_port} is in use, so the page gets another URL this time")
    return LoopbackServer(HOST, port or 0, app, QuietRequestHandler)


def serve_app(app: Flask, port: Optional[int], open_browser: bool) -> None:
    """Prints the page's URL and serves `app` until Ctrl-C. `port` is as for `create_server`."""
    with create_server(app, port) as server:
        url = f"http://{HOST}:{server.port}/"
        with suppress(KeyboardInterrupt):
            print(f"Open {url} (Ctrl-C stops the server)", flush=True)
            if open_browser:  # in a thread, since a text-mode browser blocks until it exits
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            server.serve_forever()


def _reject_cross_origin_requests() -> None:
    """Blocks requests from other sites open in the same browser (CSRF and DNS rebinding)."""
    if not LOOPBACK_HOST_PATTERN.fullmatch(request.host):
        abort(403, "Open this page as localhost. From another machine, forward its port: ssh -L.")
    expected_origin = f"http://{request.host}"
    is_cross_origin = request.headers.get("Origin", expected_origin) != expected_origin
    is_cross_site = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if is_cross_origin or (is_cross_site and request.path != "/"):  # any site may link to /
        abort(403, "Cross-origin requests are rejected. Open the URL that explore printed.")


class LoopbackServer(ThreadedWSGIServer):
    """Werkzeug's server, raising `UserError` where it would exit because the port is in use."""

    allow_reuse_address = sys.platform != "win32"  # Windows would bind to a port that is in use

    def server_bind(self) -> None:
        try:
            TCPServer.server_bind(self)  # skips HTTPServer's DNS lookup, which can stall on macOS
        except OSError as error:
            raise UserError(
                f"cannot use port {self.port} ({error.strerror}); pass another --port"
            ) from None


class QuietRequestHandler(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """Disables the access log. Flask still logs the exceptions that a route raises."""
