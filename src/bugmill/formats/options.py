"""The options that a parser needs besides a payload's body. The warehouse stores them with the payload."""

from functools import lru_cache

import msgspec


class ParseOptions(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """Each `name=` is a stored key. Stored options are compared as text, so the order is fixed too."""

    zone: str = msgspec.field(name="zone", default="UTC")
    """The IANA time zone of times that have no UTC offset."""
    date_format: str | None = msgspec.field(name="date_format", default=None)
    """A `strptime` pattern for times that are not ISO 8601."""
    date_order: str | None = msgspec.field(name="date_order", default=None)
    """`dmy`, `mdy` or `ymd`, for a table with numeric dates."""
    fixed_values: tuple[tuple[str, str], ...] = msgspec.field(name="fixed", default=())
    """Pairs of a field and the value that `--set` gives it in every report."""
    columns: tuple[tuple[str, str], ...] = msgspec.field(name="columns", default=())
    """Pairs of a field and the table column that holds it."""
    thousands_separator: str | None = msgspec.field(name="thousands_separator", default=None)
    """The character that groups the digits of report numbers in a table's link cells."""

    def encode(self) -> str:
        """Return the stored form: JSON, or an empty string for the defaults."""
        return "" if self == ParseOptions() else msgspec.json.encode(self).decode()


@lru_cache(maxsize=64)
def decode_options(text: str) -> ParseOptions:
    return msgspec.json.decode(text or "{}", type=ParseOptions)
