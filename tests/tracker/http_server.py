"""An HTTP/1.1 server with keep-alive and one thread per connection."""

import contextlib
import socket
import socketserver
import ssl
import sys
import threading
from dataclasses import dataclass, field
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote

import msgspec

HTML_CONTENT_TYPE = "text/html; charset=UTF-8"


@dataclass(slots=True, eq=False)
class Request:
    method: str
    target: str
    """The path and query as sent."""
    path: str
    params: dict
    """Lists of values, from the query and from a posted form."""
    headers: Message
    body: bytes
    authenticated: bool = False
    status: int | None = None
    fault: str | None = None
    max_rows: int | None = None

    def get_param(self, name, default=None):
        return self.params.get(name, [default])[-1]

    def get_list_param(self, name):
        """Return the values of a parameter that may be repeated, separated by commas, or both."""
        parts = (part.strip() for value in self.params.get(name, ()) for part in value.split(","))
        return [part for part in parts if part]

    def get_page_size(self, *limits):
        return min(limit for limit in (*limits, self.max_rows) if limit is not None)


@dataclass(slots=True)
class Response:
    status: int = 200
    body: bytes | str = b""
    content_type: str = HTML_CONTENT_TYPE
    headers: dict = field(default_factory=dict)
    row_count: int = 0
    """The number of complete reports in the body."""
    disconnect_fraction: float | None = None
    """The fraction of the response's bytes after which the connection drops."""

    @classmethod
    def from_json(cls, value, status=200, **options):
        return cls(status, msgspec.json.encode(value), "application/json; charset=UTF-8", **options)

    @classmethod
    def from_status(cls, status, text="", **options):
        """Return the default HTML error page of a web server or proxy."""
        phrase = "Request-URI Too Long" if status == 414 else HTTPStatus(status).phrase  # Apache's wording.
        head = f"<html><head>\n<title>{status} {phrase}</title>\n</head>"
        body = f"{head}<body>\n<h1>{phrase}</h1>\n<p>{text}</p>\n</body></html>\n"
        return cls(status, body, "text/html; charset=iso-8859-1", **options)


class HttpError(Exception):
    """Aborts the handling of a request, and sends `response`."""

    def __init__(self, response):
        self.response = response


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        if self.headers.get_content_type() == "application/x-www-form-urlencoded":
            query += "&" + body.decode()
        params = parse_qs(query, keep_blank_values=True)
        self.write_response(
            self.server.handle_http_request(
                Request(self.command, self.path, unquote(path), params, self.headers, body)
            )
        )

    do_POST = do_HEAD = do_PUT = do_DELETE = do_GET

    def write_response(self, response):
        body = response.body.encode() if isinstance(response.body, str) else response.body
        headers = {"Content-Type": response.content_type, "Content-Length": len(body), **response.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}\r\n{lines}\r\n".encode()
        data = head if self.command == "HEAD" else head + body
        if response.disconnect_fraction is not None:
            data = data[: int(len(data) * response.disconnect_fraction)]
            self.close_connection = True
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class LoopbackServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 256

    def __init__(self, port, handle_http_request, tls_context=None):
        super().__init__(("127.0.0.1", port), RequestHandler)
        self.handle_http_request, self.tls_context = handle_http_request, tls_context
        self.connections, self.peak_connections, self.errors = set(), 0, []
        self.stopped = threading.Event()
        self.thread = threading.Thread(target=self.accept_connections, daemon=True)
        self.thread.start()

    def accept_connections(self):
        # serve_forever polls, which would add its interval to every test.
        while not self.stopped.is_set():
            self.handle_request()

    def get_request(self):
        connection, address = super().get_request()
        if self.tls_context:
            connection = self.tls_context.wrap_socket(connection, True, do_handshake_on_connect=False)
        self.connections.add(connection)
        return connection, address

    def verify_request(self, *_):
        if self.stopped.is_set():
            return False
        self.peak_connections = max(self.peak_connections, len(self.connections))
        return True

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError | ssl.SSLError):
            self.errors.append(sys.exception())
            super().handle_error(request, client_address)

    def stop(self):
        self.stopped.set()
        socket.create_connection(self.server_address).close()
        self.thread.join()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
