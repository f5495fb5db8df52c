"""Derive a tracker's candidate base URLs from a short name or the URL of any of its pages."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from bugmill.crawler.registry import get_known_sites, load_tracker_types
from bugmill.crawler.tracker_type import KnownSite
from bugmill.errors import UsageError

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_MAX_BASE_URLS = 4


@dataclass(frozen=True)
class Address:
    base_urls: tuple[str, ...]
    """The candidate base URLs, most likely first."""
    expected_dialect: str | None


def is_tracker_address(argument: str | Path) -> bool:
    """Return whether `argument` is a tracker's URL or short name, rather than a file system path."""
    text = str(argument).strip()
    return bool(_SCHEME.match(text)) or (text.lower() in get_known_sites() and not Path(text).exists())


def find_known_site(url: str) -> KnownSite | None:
    host = urlsplit(url).hostname
    return next((site for site in get_known_sites().values() if urlsplit(site.url).hostname == host), None)


def parse_address(text: str) -> Address:
    """Parse a short name, or the URL of any page of a tracker. Raises `UsageError` for anything else."""
    text = text.strip()
    if site := get_known_sites().get(text.lower()):
        return Address((site.url,), site.dialect)
    origin, path = _split_url(text)
    site = find_known_site(origin)
    for tracker in load_tracker_types():
        if tracker.page_pattern and (match := tracker.page_pattern.search(path)):
            dialect = site.dialect if site and site in tracker.known_sites.values() else tracker.name
            return Address((origin + path[: match.start()],), dialect)
    if site and not path:
        return Address((site.url,), site.dialect)
    return _list_candidates(origin, path, site)


def _list_candidates(origin: str, path: str, site: KnownSite | None) -> Address:
    """A segment such as `issues` may be a page or part of the base URL, so both readings are candidates."""
    matched_paths = [
        path[: match.start()]
        for tracker in load_tracker_types()
        if tracker.ambiguous_page_pattern
        for match in tracker.ambiguous_page_pattern.finditer(path)
    ]
    parent_paths = [path[: slash.start()] for slash in re.finditer("/", path)]
    base_paths = list(dict.fromkeys([*matched_paths, path, *reversed(parent_paths)]))[:_MAX_BASE_URLS]
    base_urls = tuple(origin + base_path for base_path in base_paths)
    if site:
        return Address(base_urls, site.dialect)
    return Address(base_urls, None if matched_paths else _guess_dialect_by_keyword(origin + path))


def _guess_dialect_by_keyword(url: str) -> str | None:
    for tracker in load_tracker_types():
        if tracker.url_keyword and tracker.url_keyword in url.lower():
            return tracker.name
    return None


def _split_url(text: str) -> tuple[str, str]:
    """Return the origin and the path. Errors never quote `text`, since it may contain a secret."""
    invalid_url_error = UsageError(
        "That is not a tracker's address; pass a URL that starts with https://, or one of "
        f"{', '.join(get_known_sites())}."
    )
    has_scheme = bool(_SCHEME.match(text))
    try:
        parts = urlsplit(text if has_scheme else f"https://{text}")
        _ = parts.port  # Reading it validates it.
        host = parts.hostname or ""
        host.encode("idna")
    except ValueError:
        raise invalid_url_error from None
    is_valid_host = host and not re.search(r"\s", host) and (has_scheme or "." in host.strip("."))
    if parts.scheme not in ("http", "https") or not is_valid_host or not text.isprintable():
        raise invalid_url_error
    if "@" in parts.netloc:
        raise UsageError(
            "Remove the user name and password from the URL; set BUGMILL_HOST and BUGMILL_TOKEN instead."
        )
    return f"{parts.scheme}://{parts.netloc.lower()}", parts.path.rstrip("/")
