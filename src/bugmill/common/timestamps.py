"""Times in UTC, and as microseconds since 1970. Trackers' date formats are parsed in `formats`."""

from datetime import UTC, date, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECONDS_PER_DAY = 86_400 * 10**6
NEVER = 2**63 - 1
"""The sentinel for an unknown time, and for no cut-off."""


def assume_utc(time: datetime) -> datetime:
    """Return `time` with the zone UTC if it has none."""
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def parse_iso_time(value: object) -> datetime:
    """Parse a date, or its ISO 8601 text, as an aware time. Raises ValueError."""
    return assume_utc(datetime.fromisoformat(value.isoformat() if isinstance(value, date) else str(value)))


def compute_future_limit() -> datetime:
    """Return the latest plausible time: a local time that is read as UTC can be up to one day ahead."""
    return datetime.now(UTC) + timedelta(days=1)


def to_microseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(microseconds=1)


def from_microseconds(count: int) -> datetime:
    return EPOCH + timedelta(microseconds=count)
