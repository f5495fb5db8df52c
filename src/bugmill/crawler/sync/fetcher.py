"""Fetch reports by id in batches, and bisect a failing batch to isolate the report that causes it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bugmill.crawler.collector import Collector
from bugmill.crawler.http.errors import HiddenReportError, TransientError, is_recoverable
from bugmill.crawler.sync.stored_reports import StoredReport, StoredReportIndex
from bugmill.crawler.sync.write_buffer import WriteBuffer
from bugmill.errors import BugmillError, FormatError
from bugmill.records import ReportVersion

_TIMESTAMP_RESOLUTION = timedelta(seconds=1)
_MAX_CLOCK_SKEW = timedelta(hours=2)
"""How far a valid `updated_at` can be ahead of the tracker's clock, as in the hour that DST repeats."""
_MAX_CONSECUTIVE_FAILURES = 200


@dataclass
class SyncStats:
    """The outcomes of one harvest so far, over all its scopes."""

    added_ids: set[str] = field(default_factory=set)
    updated_ids: set[str] = field(default_factory=set)
    hidden_ids: set[str] = field(default_factory=set)
    failure_reasons: dict[str, str] = field(default_factory=dict)
    """By report id."""
    racy_ids: set[str] = field(default_factory=set)
    """Fetched within the second of their last change, so a further change may not alter `updated_at`."""
    in_scope_ids: set[str] = field(default_factory=set)
    discrepancies: list[str] = field(default_factory=list)
    """Messages for `HarvestResult.unexplained`."""
    planned_count: int = 0
    completed_count: int = 0


class Fetcher:
    """Every id that it is given ends up buffered, hidden or failed."""

    def __init__(self, collector: Collector, stored_reports: StoredReportIndex) -> None:
        self.collector = collector
        self.stored_reports = stored_reports
        self.buffer = WriteBuffer()
        self.stats = SyncStats()
        self._fetch_slots = asyncio.Semaphore(collector.client.config.connections)
        self._consecutive_failures = 0

    def schedule_fetches(
        self, group: asyncio.TaskGroup, report_ids: Sequence[str], on_progress: Callable[[], None]
    ) -> None:
        """Fetch `report_ids` in tasks of `group`, and call `on_progress` after each batch."""
        batch_size = self.collector.batch_size.value
        for start in range(0, len(report_ids), batch_size):
            group.create_task(self._fetch_batch(group, report_ids[start : start + batch_size], on_progress))

    def accept_versions(self, versions: list[ReportVersion], requested_at: datetime) -> None:
        """Record and buffer `versions`, which were requested at `requested_at` on the tracker's clock."""
        for version in versions:
            if version.report.summary is not None:  # Otherwise it is a history page, beside its report.
                self._record_fetched(version, requested_at)
        size_bytes = sum(len(version.payload.body) for version in versions)
        self.collector.batch_size.record_page_bytes(len(versions), size_bytes)
        self.buffer.add_versions(versions, size_bytes)

    async def _fetch_batch(
        self, group: asyncio.TaskGroup, report_ids: Sequence[str], on_progress: Callable[[], None]
    ) -> None:
        async with self._fetch_slots:
            await self.buffer.wait_for_capacity()
            batch_size = self.collector.batch_size.value
            # The excess stays in one task, since the batch size may grow back before that runs.
            if excess_ids := report_ids[batch_size:]:
                group.create_task(self._fetch_batch(group, excess_ids, on_progress))
                report_ids = report_ids[:batch_size]
            fetched_ids = await self._try_batch(report_ids)
        on_progress()
        missing_ids = [report_id for report_id in report_ids if report_id not in (fetched_ids or ())]
        if fetched_ids:
            self.schedule_fetches(group, missing_ids, on_progress)
        elif fetched_ids is None and len(report_ids) > 1:
            self._bisect_batch(group, report_ids, on_progress)
        else:
            for report_id in missing_ids:
                group.create_task(self._fetch_report(report_id, on_progress))

    def _bisect_batch(
        self, group: asyncio.TaskGroup, report_ids: Sequence[str], on_progress: Callable[[], None]
    ) -> None:
        middle = len(report_ids) // 2
        for half in (report_ids[:middle], report_ids[middle:]):
            if len(half) > 1:
                group.create_task(self._fetch_batch(group, half, on_progress))
            else:
                group.create_task(self._fetch_report(half[0], on_progress))

    async def _try_batch(self, report_ids: Sequence[str]) -> set[str] | None:
        """Return the ids that were fetched, or None if the whole batch failed."""
        requested_at = self.collector.client.get_server_time()
        try:
            versions = await self.collector.fetch_batch(report_ids)
        except BugmillError as error:
            self._count_failure(error)
            if isinstance(error, TransientError) and error.is_too_large:
                self.collector.batch_size.record_failure(len(report_ids))
            return None
        self.collector.batch_size.record_success()
        self.accept_versions(versions, requested_at)
        return {version.report.id for version in versions}.intersection(report_ids)

    async def _fetch_report(self, report_id: str, on_progress: Callable[[], None]) -> None:
        async with self._fetch_slots:
            await self.buffer.wait_for_capacity()
            requested_at = self.collector.client.get_server_time()
            try:
                versions = await self.collector.fetch_report(report_id)
                if any(version.report.id != report_id for version in versions):
                    raise FormatError("the tracker returned a report with a different id")
                self.accept_versions(versions, requested_at)
            except HiddenReportError:
                self._record_hidden(report_id)
            except BugmillError as error:
                reason = self._count_failure(error)
                self._complete_fetch(report_id)
                self.stats.failure_reasons[report_id] = reason
        on_progress()

    def _count_failure(self, error: BugmillError) -> str:
        """Return the reason for `error`. Raises if it is unrecoverable, or one of too many in a row."""
        if not is_recoverable(error):
            raise error
        client = self.collector.client
        reason = error.reason if isinstance(error, TransientError) else client.sanitize_message(str(error))
        self._consecutive_failures += 1
        if self._consecutive_failures > _MAX_CONSECUTIVE_FAILURES:
            raise TransientError(client.host, reason)
        return reason

    def _record_fetched(self, version: ReportVersion, requested_at: datetime) -> None:
        report, stats = version.report, self.stats
        previous = self.stored_reports.get(report.id)
        if previous is None:
            stats.added_ids.add(report.id)
        elif report.id not in stats.added_ids and (
            previous.updated_at != report.updated_at or previous.is_vanished
        ):
            stats.updated_ids.add(report.id)
        key, fetched_at = report.key or report.id, version.payload.fetched_at
        self.stored_reports.put(report.id, StoredReport(key, report.project, report.updated_at, fetched_at))
        self._complete_fetch(report.id)
        self._consecutive_failures = 0
        if _is_racy(report.updated_at, requested_at):
            stats.racy_ids.add(report.id)

    def _record_hidden(self, report_id: str) -> None:
        self._complete_fetch(report_id)
        self.stats.hidden_ids.add(report_id)
        stored = self.stored_reports.get(report_id)
        if stored and not stored.is_vanished:
            self.stored_reports.put(report_id, stored._replace(is_vanished=True))
            self.buffer.mark_vanished(report_id)

    def _complete_fetch(self, report_id: str) -> None:
        """Count a completed fetch, and clear the outcome of any earlier fetch of `report_id`."""
        self.stats.completed_count += 1
        self.stats.failure_reasons.pop(report_id, None)
        self.stats.hidden_ids.discard(report_id)
        self.stats.racy_ids.discard(report_id)


def _is_racy(updated_at: datetime | None, requested_at: datetime) -> bool:
    """Return whether `updated_at` is in whole seconds, and its second may not have ended at the request."""
    if updated_at is None or updated_at.microsecond:
        return False
    return -_MAX_CLOCK_SKEW < requested_at - updated_at < _TIMESTAMP_RESOLUTION
