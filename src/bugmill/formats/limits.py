"""Size and depth limits on input, far above those of real exports. `docs/importing.md` lists them."""

from bugmill.errors import FormatError

MEBIBYTE = 1 << 20
MAX_RECORD_BYTES = 64 * MEBIBYTE
MAX_DOCUMENT_BYTES = 1024 * MEBIBYTE
"""The limit for one JSON value, which is held in memory whole."""
MAX_EXPANSION_RATIO = 200
EXPANSION_ALLOWANCE_BYTES = 64 * MEBIBYTE
"""The uncompressed size that is allowed in addition to `MAX_EXPANSION_RATIO`."""
MAX_ARCHIVE_DEPTH = 4
MAX_JSON_DEPTH = 8
"""The limit for the lists and envelopes around a report, and for the objects around a cell."""


def make_size_error(subject: str, limit_bytes: int) -> FormatError:
    return FormatError(f"{subject} is over the limit of {limit_bytes // MEBIBYTE:,} MiB")


def check_record_size(body: bytes) -> None:
    """Raise `FormatError` if the payload `body` is over `MAX_RECORD_BYTES`."""
    if len(body) > MAX_RECORD_BYTES:
        raise make_size_error("the report", MAX_RECORD_BYTES)
