"""The client through which every request to a tracker is sent."""

import asyncio
import ssl
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import urlencode

import httpx

from bugmill.crawler.http import retries
from bugmill.crawler.http.config import HttpConfig
from bugmill.crawler.http.credentials import Credentials
from bugmill.crawler.http.errors import (
    CREDENTIALS_ADVICE,
    AuthenticationRequiredError,
    ConnectionFailedError,
    RateLimitedError,
    RedirectError,
    RequestRejectedError,
    RetryLaterError,
    TransientError,
)
from bugmill.crawler.http.rate_limiter import RateLimiter
from bugmill.crawler.http.response import Response, decode_as, raise_if_challenge_page, raise_if_login_page
from bugmill.errors import BugmillError, FormatError, UsageError
from bugmill.version import __version__

QueryParams = Sequence[tuple[str, str | int]]

DEFAULT_REQUESTS_PER_SECOND = 40
MAX_RESPONSE_BYTES = 64 * 2**20
MAX_RETRY_AFTER_SECONDS = 300
"""A longer Retry-After stops the harvest, with a message that says when to resume."""

_MAX_REDIRECTS = 3
_MAX_MESSAGE_LENGTH = 300
_CONNECT_TIMEOUT_SECONDS = 15
_ACCEPTED_ENCODINGS = ("", "identity", "gzip", "deflate")
_TOO_LARGE_STATUSES = (408, 413, 414, 431, 504, 524)


class HttpClient:
    """An asynchronous context manager. Call `set_base_url` before the first request."""

    def __init__(self, config: HttpConfig, credentials: Credentials | None) -> None:
        self.config = config
        self.credentials = credentials
        self.base_url = ""
        self.gateway_url: str | None = None
        """If set, it replaces `base_url` in API requests. `base_url` remains the site's identity."""
        self.headers: dict[str, str] = {}
        """A dialect's headers for every request, other than credentials."""
        self.response_checks: list[Callable[[Response], None]] = []
        """A dialect's checks, which see every response before the generic ones, and may raise."""
        self.request_count = 0
        self.rate_limiter = RateLimiter(config.requests_per_second or DEFAULT_REQUESTS_PER_SECOND)
        self.retry_policy = retries.RetryPolicy()
        self._auth_headers: dict[str, str] = {}
        self._auth_params: QueryParams = ()
        self._connection_slots = asyncio.Semaphore(config.connections)
        self._clock_sample: tuple[datetime, float] | None = None
        """A Date header, and the monotonic time at which it was received."""
        self._retry_later_error: RetryLaterError | None = None
        self._httpx_client = _create_httpx_client(config)

    @property
    def host(self) -> str:
        return httpx.URL(self.base_url).netloc.decode()

    async def __aenter__(self) -> None:
        await self._httpx_client.__aenter__()

    async def __aexit__(self, *_: object) -> None:
        await self._httpx_client.aclose()

    def set_base_url(self, base_url: str) -> Credentials | None:
        """Send further requests to `base_url`, anonymously and without any dialect's headers or checks.

        Returns the credentials if they belong to that host.
        """
        self.base_url = base_url
        self.gateway_url = None
        self.headers = {}
        self.response_checks = []
        self.clear_authorization()
        return self.credentials if self.credentials and self.credentials.can_send_to(base_url) else None

    def set_authorization(self, headers: dict[str, str], params: QueryParams = ()) -> None:
        self._auth_headers, self._auth_params = headers, params

    def clear_authorization(self) -> None:
        self.set_authorization({})

    def set_default_rate(self, requests_per_second: float, burst_size: int = 1) -> None:
        """Lower the rate limit, unless the user has chosen one."""
        if self.config.requests_per_second is None:
            self.rate_limiter.lower_rate(requests_per_second, burst_size)

    def get_server_time(self) -> datetime:
        """Return a lower bound of the time on the tracker's clock."""
        if self._clock_sample is None:
            return datetime.now(UTC)
        server_time, received_at = self._clock_sample
        return server_time + timedelta(seconds=time.monotonic() - received_at)

    def sanitize_message(self, text: str) -> str:
        """Return `text` as one short line without the token, for use in an error message."""
        if self.credentials:
            text = self.credentials.redact_secrets(text)
        return " ".join(text.split())[:_MAX_MESSAGE_LENGTH].rstrip(".")

    async def request_json[T](
        self,
        schema: type[T],
        path: str,
        params: QueryParams = (),
        *,
        body: object = None,
        is_splittable: bool = False,
    ) -> T:
        """Request `path` under the base URL, and return the JSON response decoded as `schema`."""

        def parse_response(response: Response) -> T:
            raise_if_login_page(self.host, response)
            if response.is_html:
                raise FormatError("the response is HTML instead of JSON")
            return decode_as(response.body, schema)

        url = (self.gateway_url or self.base_url) + path
        return await self.request(parse_response, url, params, body=body, is_splittable=is_splittable)

    async def request[T](
        self,
        parse_response: Callable[[Response], T],
        url: str,
        params: QueryParams = (),
        *,
        body: object = None,
        accept: str = "application/json",
        is_splittable: bool = False,
    ) -> T:
        """GET `url`, or POST `body` to it as JSON, and return the result of `parse_response`.

        A `FormatError` from `parse_response` is retried like any transient error. `is_splittable` states
        that the caller can request fewer rows if the request keeps failing.
        """
        query = urlencode([*params, *self._auth_params], safe=",")
        request = self._httpx_client.build_request(
            "GET" if body is None else "POST",
            f"{url}?{query}" if query else url,
            json=body,
            headers={"Accept": accept, **self.headers, **self._auth_headers},
        )
        attempt = partial(self._attempt_request, request, parse_response)
        try:
            return await self.retry_policy.call_with_retries(attempt, is_splittable=is_splittable)
        except RetryLaterError as error:
            self._retry_later_error = error
            raise

    async def _attempt_request[T](self, request: httpx.Request, parse_response: Callable[[Response], T]) -> T:
        for _ in range(_MAX_REDIRECTS):
            response = await self._send_rate_limited(request)
            if not response.is_redirect:
                break
            request = self._build_redirect_request(request, response)
        for check_response in self.response_checks:
            check_response(response)
        self._raise_for_status(response)
        try:
            return parse_response(response)
        except FormatError as error:
            raise_if_challenge_page(self.host, response)
            raise TransientError(self.host, self.sanitize_message(str(error)), response.status) from None

    async def _send_rate_limited(self, request: httpx.Request) -> Response:
        async with self._connection_slots:
            await self.rate_limiter.acquire_permit()
            if self._retry_later_error:  # Another request received it while this one was queued.
                raise self._retry_later_error
            self.request_count += 1
            try:
                async with asyncio.timeout(self.config.timeout_seconds):
                    response = await self._read_response(request)
            except TimeoutError:
                reason = f"no response within {self.config.timeout_seconds:g} seconds"
                raise TransientError(self.host, reason, is_too_large=True) from None
            except (httpx.HTTPError, OSError) as error:
                raise self._convert_network_error(error) from None
        server_time = response.date
        if server_time and (self._clock_sample is None or server_time > self.get_server_time()):
            self._clock_sample = server_time, time.monotonic()
        return response

    async def _read_response(self, request: httpx.Request) -> Response:
        response = await self._httpx_client.send(request, stream=True)
        chunks, size_bytes = [], 0
        try:
            # With any other encoding, or with two, one chunk can expand to gigabytes before it is counted.
            if response.headers.get("Content-Encoding", "").lower() not in _ACCEPTED_ENCODINGS:
                raise TransientError(self.host, "the response has an unsupported Content-Encoding")
            async for chunk in response.aiter_bytes():
                chunks.append(chunk)
                size_bytes += len(chunk)
                if size_bytes > MAX_RESPONSE_BYTES:
                    reason = f"the response is over the limit of {MAX_RESPONSE_BYTES / 2**20:g} MiB"
                    raise TransientError(self.host, reason, response.status_code, is_too_large=True)
        finally:
            await response.aclose()
        return Response(response.status_code, response.headers, b"".join(chunks))

    def _convert_network_error(self, error: Exception) -> BugmillError:
        reason = self.sanitize_message(str(error)) or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in reason:
            return BugmillError(
                f"The certificate of {self.host} is not trusted; if a private certificate authority signed "
                "it, pass that authority's certificate with --ca-file or SSL_CERT_FILE."
            )
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return ConnectionFailedError(self.host, reason)
        return TransientError(self.host, reason)

    def _build_redirect_request(self, request: httpx.Request, response: Response) -> httpx.Request:
        """Follow a redirect only if it changes nothing but the query. Any other may be a login or host."""
        try:
            target = request.url.join(response.headers["Location"]).copy_with(fragment=None)
        except httpx.InvalidURL:
            message = f"{self.host} redirects to an invalid URL; check the tracker's URL."
            raise RequestRejectedError(message, response.status) from None
        location = target.copy_with(query=None)
        if location == request.url.copy_with(query=None):
            return httpx.Request(request.method, target, headers=request.headers, content=request.content)
        raise RedirectError(
            f"{self.host} redirects to {self.sanitize_message(str(location))}; if that is the tracker, use "
            f"its URL, and if it is a login page, {CREDENTIALS_ADVICE}.",
            response.status,
            location,
        )

    def _raise_for_status(self, response: Response) -> None:
        status = response.status
        if status == 200:
            return
        raise_if_challenge_page(self.host, response)
        server_message, error_code = response.parse_error()
        server_message = self.sanitize_message(server_message)
        reason = f"status {status}: {server_message}" if server_message else f"status {status}"
        retry_after_seconds = response.retry_after_seconds
        if status == 429 or (status == 503 and retry_after_seconds is not None):
            self._pause_requests(retry_after_seconds or 0)
            raise RateLimitedError(self.host, reason, status)
        if status >= 500 or status in _TOO_LARGE_STATUSES:
            raise TransientError(self.host, reason, status, is_too_large=status in _TOO_LARGE_STATUSES)
        if status in (401, 403):
            message = f"{self.host} denies access ({reason}); {CREDENTIALS_ADVICE}."
            raise AuthenticationRequiredError(message, status, server_message, error_code)
        message = f"{self.host} rejected the request ({reason}); check the projects and filters."
        raise RequestRejectedError(message, status, server_message, error_code)

    def _pause_requests(self, seconds: float) -> None:
        if seconds > MAX_RETRY_AFTER_SECONDS:
            raise RetryLaterError(f"{self.host} requests a pause of {seconds / 60:.0f} minutes", seconds)
        # Jira Data Center often sends `Retry-After: 0`.
        self.rate_limiter.pause_requests(max(seconds, retries.INITIAL_BACKOFF_SECONDS))


def _create_httpx_client(config: HttpConfig) -> httpx.AsyncClient:
    agent_comment = "; ".join(filter(None, ("bug report harvester", config.contact)))
    try:
        return httpx.AsyncClient(
            headers={"User-Agent": f"bugmill/{__version__} ({agent_comment})", "Accept-Encoding": "gzip"},
            verify=ssl.create_default_context(cafile=config.ca_file) if config.ca_file else True,
            limits=httpx.Limits(max_connections=config.connections),
            timeout=httpx.Timeout(None, connect=_CONNECT_TIMEOUT_SECONDS),
        )
    except OSError as error:
        ca_file = config.ca_file or "SSL_CERT_FILE"
        raise UsageError(
            f"{ca_file} cannot be read ({error.strerror}); pass a file of PEM certificates."
        ) from None
    except (ValueError, ImportError, httpx.InvalidURL):
        raise UsageError(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used; set an http:// URL, "
            "or for SOCKS run `pip install socksio`."
        ) from None
