"""The state that a harvest stores for the next one, in the warehouse's `cursors` table.

Each field's `name` is its stored JSON key, which must never change.
"""

from datetime import datetime

from msgspec import Struct, field

SITE_CURSOR_KEY = "site"
"""The key of a source's `SiteState`. Each of its other keys is a `Scope.cursor_key`."""


class SiteState(Struct, frozen=True, kw_only=True):
    """How a source was last harvested."""

    dialect: str = field(name="dialect")
    signed_in: bool = field(name="signed_in", default=False)
    uses_api: bool = field(name="by_api", default=True)
    invalidated_at: datetime | None = field(name="widened_at", default=None)
    """Reports fetched before this are fetched again. Set by `full`, a first token, or a switch to the API."""
    dialect_state: list[str] = field(name="learned", default_factory=list)
    """See `Collector.dialect_state`."""


class SyncCursor(Struct, frozen=True, kw_only=True):
    """The progress of one scope."""

    changed_since: datetime = field(name="changed_since")
    """Every change before this time, on the tracker's clock, is stored or in `retry_ids`."""
    last_full_scan_at: datetime | None = field(name="swept_at", default=None)
    """When all reports were last listed, on the tracker's clock."""
    fits_one_page: bool = field(name="is_short", default=False)
    """The last full scan took one page, and agreed with the tracker's count."""
    invalidated_at: datetime | None = field(name="widened_at", default=None)
    """The value of `SiteState.invalidated_at` when this scope was last completed."""
    retry_ids: list[str] = field(name="again", default_factory=list)
    """Reports that failed, or that may have changed again without a new `updated_at`."""
    member_ids: list[str] = field(name="members", default_factory=list)
    """The reports in a filtered scope, since the filter cannot be evaluated on stored reports."""
    has_comment_properties: bool = field(name="has_comment_properties", default=False)
    """The scope was completed by a release that requests comment properties, which 0.3.0 did not."""
