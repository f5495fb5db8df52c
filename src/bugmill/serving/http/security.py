"""Authentication, request limits and security headers."""

import asyncio
import base64
import hmac
import re
from contextlib import suppress
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 1 << 20
BODY_TIMEOUT_SECONDS = 30

_HOST_HEADER = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?", re.ASCII)
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_PROXY_HEADER_PREFIXES = ("forwarded", "x-forwarded-", "x-real-ip", "via")
_BODY_TOO_LARGE = f"The request is over the limit of {MAX_BODY_BYTES >> 20} MiB; shorten the description."


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class SecurityMiddleware:
    """Authenticates requests, limits their bodies, and adds security headers to responses.

    With a `password`, every request must carry it. Without one, the Host header must name this machine, which
    prevents DNS rebinding, and with `reject_forwarded` a request must have no reverse proxy's headers.
    """

    def __init__(self, app: ASGIApp, password: str | None, *, reject_forwarded: bool = False) -> None:
        self._app = app
        self._password = password
        self._reject_forwarded = reject_forwarded

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _SECURITY_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            self._check_headers(Headers(scope=scope))
            buffered_messages = [await _read_body(receive)]
        except HTTPException as error:
            response = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
            return await response(scope, receive, send_with_headers)

        async def receive_buffered() -> Message:
            return buffered_messages.pop() if buffered_messages else await receive()

        return await self._app(scope, receive_buffered, send_with_headers)

    def _check_headers(self, headers: Headers) -> None:
        """Raise `HTTPException` if a request with `headers` must be rejected."""
        if self._password:
            supplied_password = _parse_password(headers.get("authorization", ""))
            if not hmac.compare_digest(supplied_password, self._password.encode()):
                raise HTTPException(
                    401,
                    "Send the password as `Authorization: Bearer PASSWORD`, or enter it in a browser.",
                    {"WWW-Authenticate": 'Basic realm="bugmill"'},
                )
        elif not _is_loopback_host_header(headers.get("host", "")):
            raise HTTPException(400, "Without a password, the Host must be localhost or a loopback address.")
        elif self._reject_forwarded and any(name.startswith(_PROXY_HEADER_PREFIXES) for name in headers):
            raise HTTPException(400, "Behind a reverse proxy, the server needs BUGMILL_SERVE_PASSWORD.")
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise HTTPException(413, _BODY_TOO_LARGE)


def _is_loopback_host_header(value: str) -> bool:
    match = _HOST_HEADER.fullmatch(value.lower())
    return match is not None and is_loopback(match["ipv6"] or match["name"])


def _parse_password(authorization: str) -> bytes:
    """Return the password in a Basic or Bearer `authorization` header, or no bytes if it has none."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip().encode() if scheme.lower() == "bearer" else b""


async def _read_body(receive: Receive) -> Message:
    """Return one message with the whole request body, or the message that the client has disconnected."""
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
            while (message := await receive())["type"] == "http.request":
                body += message.get("body", b"")
                if len(body) > MAX_BODY_BYTES:
                    raise HTTPException(413, _BODY_TOO_LARGE)
                if not message.get("more_body"):
                    return {"type": "http.request", "body": bytes(body)}
    except TimeoutError:
        raise HTTPException(408, f"The request body took over {BODY_TIMEOUT_SECONDS} s to arrive.") from None
    return message
