"""The name under which a tracker's reports are stored."""

from urllib.parse import urlsplit

DEFAULT_SOURCE = "import"
"""The source of imported reports whose payload names no tracker."""


def make_source_name(base_url: str) -> str:
    """Return the host and path of `base_url`, without its scheme, credentials or default port."""
    try:
        parts = urlsplit(base_url.strip())
    except ValueError:
        return DEFAULT_SOURCE
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(":443").removesuffix(":80")
    return host + parts.path.rstrip("/") if host else DEFAULT_SOURCE
