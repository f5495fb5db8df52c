"""A complete HTTP response, and the checks for pages that block access to a tracker."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx
import msgspec

from bugmill.common.timestamps import assume_utc
from bugmill.crawler.http.errors import CREDENTIALS_ADVICE, AuthenticationRequiredError
from bugmill.errors import BugmillError
from bugmill.formats.decoding import decode_json

_CHALLENGE_MARKER = re.compile(rb"/\.within\.website/|anubis_challenge|_cf_chl_opt|captcha-delivery\.com")
_PASSWORD_FIELD = re.compile(rb"<input[^>]*type=[\"']?password", re.IGNORECASE)
_SNIFFED_BYTES = 200


class ServerError(NamedTuple):
    """The content of a tracker's error body. `message` is empty if there is none."""

    message: str
    code: object


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def is_html(self) -> bool:
        if "html" in self.headers.get("Content-Type", ""):
            return True
        return self.body[:_SNIFFED_BYTES].lstrip().lower().startswith((b"<!doctype html", b"<html"))

    @property
    def is_redirect(self) -> bool:
        return self.status // 100 == 3 and "Location" in self.headers

    @property
    def date(self) -> datetime | None:
        return _parse_http_date(self.headers.get("Date", ""))

    @property
    def retry_after_seconds(self) -> float | None:
        value = self.headers.get("Retry-After", "").strip()
        if re.fullmatch(r"\d{1,9}(\.\d+)?", value):
            return float(value)
        retry_at = _parse_http_date(value)
        if retry_at is None:
            return None
        return max(0, (retry_at - (self.date or datetime.now(UTC))).total_seconds())

    def parse_error(self) -> ServerError:
        try:
            body = msgspec.json.decode(self.body, type=dict[str, Any])
        except (ValueError, RecursionError):
            body = {}
        messages = [body.get(name) for name in ("message", "errorMessage", "error")]
        messages.append(self.headers.get("X-Authentication-Denied-Reason"))
        for collection in (body.get("errorMessages"), body.get("errors")):
            if isinstance(collection, dict):
                messages += collection.values()
            elif isinstance(collection, list):
                messages += collection
        return ServerError(" ".join(text for text in messages if isinstance(text, str)), body.get("code"))


def decode_as[T](data: bytes | msgspec.Raw, schema: type[T]) -> T:
    """Return the JSON in `data` as an instance of `schema`. Raises `FormatError` if it does not match."""
    return decode_json(bytes(data), msgspec.json.Decoder(schema))


def raise_if_challenge_page(host: str, response: Response) -> None:
    has_challenge_header = response.headers.get("cf-mitigated") == "challenge"
    if has_challenge_header or (response.is_html and _CHALLENGE_MARKER.search(response.body)):
        raise BugmillError(
            f"{host} responds with a challenge page that blocks automated clients; ask the site's "
            "administrators for access or for an export."
        )


def raise_if_login_page(host: str, response: Response) -> None:
    if response.is_html and _PASSWORD_FIELD.search(response.body):
        message = f"{host} responds with a login page; {CREDENTIALS_ADVICE}."
        raise AuthenticationRequiredError(message, response.status)


def _parse_http_date(text: str) -> datetime | None:
    try:
        return assume_utc(parsedate_to_datetime(text))
    except (ValueError, OverflowError):
        return None
