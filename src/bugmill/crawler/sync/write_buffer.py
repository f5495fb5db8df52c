"""A bounded buffer between the fetching tasks and the committing thread."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from bugmill.crawler.sync.cursors import SyncCursor
from bugmill.records import ReportVersion

MAX_BUFFERED_BYTES = 24 * 2**20
MAX_BUFFERED_VERSIONS = 5000
_FLUSH_FILL_RATIO = 0.5
"""Flushing at half capacity lets fetching continue while the previous commit is still running."""


@dataclass
class CommitBatch:
    """The writes of one transaction."""

    versions: list[ReportVersion] = field(default_factory=list)
    vanished_ids: set[str] = field(default_factory=set)
    cursors: dict[str, SyncCursor] = field(default_factory=dict)
    """By `Scope.cursor_key`."""
    size_bytes: int = 0

    def __bool__(self) -> bool:
        return bool(self.versions or self.vanished_ids or self.cursors)


class WriteBuffer:
    def __init__(self) -> None:
        self._batch = CommitBatch()
        self._is_closed = False
        self._flush_requested = asyncio.Event()
        self._drained = asyncio.Event()

    @property
    def _fill_ratio(self) -> float:
        batch = self._batch
        return max(batch.size_bytes / MAX_BUFFERED_BYTES, len(batch.versions) / MAX_BUFFERED_VERSIONS)

    def add_versions(self, versions: list[ReportVersion], size_bytes: int) -> None:
        self._batch.versions += versions
        self._batch.size_bytes += size_bytes
        if self._batch.vanished_ids:
            self._batch.vanished_ids -= {version.report.id for version in versions}
        if self._fill_ratio >= _FLUSH_FILL_RATIO:
            self.flush_writes()

    def mark_vanished(self, report_id: str) -> None:
        self._batch.vanished_ids.add(report_id)

    def set_cursor(self, cursor_key: str, cursor: SyncCursor) -> None:
        self._batch.cursors[cursor_key] = cursor

    def flush_writes(self) -> None:
        """Make `take_batch` return without waiting for its timeout."""
        self._flush_requested.set()

    def close(self) -> None:
        self._is_closed = True
        self.flush_writes()

    async def wait_for_capacity(self) -> None:
        while self._fill_ratio >= 1:
            self._drained.clear()
            await self._drained.wait()

    async def take_batch(self, timeout_seconds: float) -> tuple[CommitBatch, bool]:
        """Return the buffered writes after a flush or `timeout_seconds`, and whether they are the last."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._flush_requested.wait(), timeout_seconds)
        batch, self._batch = self._batch, CommitBatch()
        self._flush_requested.clear()
        self._drained.set()
        return batch, self._is_closed
