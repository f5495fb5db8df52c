"""The user's HTTP options."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class HttpConfig:
    connections: int = 4
    requests_per_second: float | None = None
    """None selects the default of the site or dialect."""
    timeout_seconds: float = 150
    ca_file: Path | None = None
    contact: str | None = None
    """Included in the User-Agent header."""
    ignore_robots: bool = False
