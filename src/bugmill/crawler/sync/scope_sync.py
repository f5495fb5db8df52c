"""Bring one scope up to date, and verify that it is complete.

The tracker's list of reports is compared with the stored ones, and those that differ are fetched. A first
harvest lists every report (a full scan), and a later one only recent changes. Both end by comparing counts,
and run a full scan if they differ. One deletion and one addition cancel out in a count, so a full scan also
runs every `FULL_SCAN_INTERVAL`.
"""

import heapq
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from bugmill.crawler.collector import ListEntry, Scope
from bugmill.crawler.concurrency import open_task_group
from bugmill.crawler.http.errors import RequestRejectedError, suppress_not_found
from bugmill.crawler.sync.cursors import SyncCursor
from bugmill.crawler.sync.fetcher import Fetcher

LOOKBACK = timedelta(hours=26)
"""How late a change may reach the tracker's search index and still be found. It costs only listed rows."""
FULL_SCAN_INTERVAL = timedelta(days=30)

_EARLIEST_TIME = datetime(1970, 1, 2, tzinfo=UTC)
_MIN_RELISTED_REPORTS = 5
_MAX_RELISTED_REPORTS = 40
_TYPICAL_INDEX_LAG = timedelta(minutes=15)
_MAX_RECONCILIATION_SCANS = 3
_MAX_CATCH_UP_SCANS = 3
_EARLY_FLUSH_FETCH_COUNT = 1000
_ESTIMATE_TOLERANCE_COUNT = 5
_ESTIMATE_TOLERANCE_PERCENT = 2


class ScopeSync:
    """One synchronization of `scope`. `cursor` is None on its first harvest."""

    def __init__(
        self, fetcher: Fetcher, scope: Scope, cursor: SyncCursor | None, invalidated_at: datetime | None
    ) -> None:
        self._fetcher = fetcher
        self._collector = fetcher.collector
        self._stored_reports = fetcher.stored_reports
        self._stats = fetcher.stats
        self._scope = scope
        self._started_at = self._collector.client.get_server_time()
        self._is_first_harvest = cursor is None
        self._cursor = cursor or SyncCursor(changed_since=self._started_at - LOOKBACK)
        self._invalidated_at = invalidated_at
        self._min_fetched_at = None if self._cursor.invalidated_at == invalidated_at else invalidated_at
        self._last_full_scan_at = self._cursor.last_full_scan_at
        self._fits_one_page = False
        self._member_ids = set(self._cursor.member_ids)
        self._retry_ids = set(self._cursor.retry_ids)
        if not self._cursor.has_comment_properties:
            stored_ids = self._stored_reports.get_visible_ids(scope.project)
            self._retry_ids.update(filter(self._lacks_comment_properties, stored_ids))
        self._requested: dict[str, datetime | None] = {}
        """For each report requested so far, the `updated_at` with which it was listed."""
        self._fetch_count = 0
        self._page_count = 0

    async def run(self) -> None:
        if not self._is_first_harvest:
            await self._scan_listing(self._cursor.changed_since)
            await self._fetch_reports(self._retry_ids - self._requested.keys())
        last_scan_at = self._last_full_scan_at if self._min_fetched_at is None else None
        is_scan_due = last_scan_at is None or self._started_at - last_scan_at > FULL_SCAN_INTERVAL
        # An estimated count can miss a deletion, and a list of one page costs no more than the count.
        verifies_by_list = (
            last_scan_at is not None and self._cursor.fits_one_page and not self._collector.has_exact_count
        )
        listed_ids = await self._run_full_scan() if verifies_by_list or is_scan_due else None
        if self._fetch_count > _EARLY_FLUSH_FETCH_COUNT:  # The commit then overlaps with the final checks.
            self._fetcher.buffer.flush_writes()
        await self._catch_up(previous_fetch_count=0)
        if not (verifies_by_list and listed_ids == self._get_expected_ids()):
            await self._reconcile_count(listed_ids)
        self._save_final_cursor()

    async def refetch_stored_reports(self) -> None:
        """For a project that the tracker no longer lists, find out which reports moved or vanished."""
        await self._fetch_reports(self._get_expected_ids())

    async def _reconcile_count(self, listed_ids: set[str] | None) -> None:
        """Run full scans until the tracker's count matches the stored reports, or nothing changes."""
        count = await self._collector.count_reports(self._scope, self._get_expected_ids())
        for _ in range(_MAX_RECONCILIATION_SCANS):
            expected_ids = self._get_expected_ids()
            if count == len(expected_ids):
                return
            previous_fetch_count = self._fetch_count
            listed_ids = await self._run_full_scan()
            await self._catch_up(previous_fetch_count)
            is_unchanged = self._get_expected_ids() == expected_ids
            if is_unchanged and count is not None and count <= len(listed_ids | expected_ids):
                return
            previous_count = count
            count = await self._collector.count_reports(self._scope, self._get_expected_ids())
            if self._get_expected_ids() == expected_ids and count == previous_count:
                break
        if count is not None:
            self._report_excess_count(count, listed_ids or set())

    def _report_excess_count(self, count: int, listed_ids: set[str]) -> None:
        """Every known id has been accounted for, so only a higher `count` indicates missing reports."""
        hidden_ids = self._requested.keys() & self._stats.hidden_ids
        known_count = len(listed_ids | self._get_expected_ids() | hidden_ids)
        tolerance = 0
        if not self._collector.has_exact_count:
            tolerance = _ESTIMATE_TOLERANCE_COUNT + known_count * _ESTIMATE_TOLERANCE_PERCENT // 100
        if count > known_count + tolerance:
            self._fits_one_page = False
            self._stats.discrepancies.append(
                f"The tracker counts {count:,} reports in {self._scope.project or 'all'}, but lists only "
                f"{known_count:,}; its search index may need rebuilding."
            )

    async def _run_full_scan(self) -> set[str]:
        """List all reports in the scope, fetch the stale and the unlisted ones, and return the listed ids."""
        expected_ids = self._get_expected_ids()
        stored_ids = self._stored_reports.get_visible_ids(self._scope.project)
        needs_all_reports = not any(map(self._has_valid_version, stored_ids))
        # Reports that another scope stored may have changed since, and only a list of changes has timestamps.
        changed_since = None if needs_all_reports or self._cursor.last_full_scan_at else _EARLIEST_TIME
        previous_page_count = self._page_count
        listed_ids = await self._scan_listing(changed_since, with_content=needs_all_reports)
        self._last_full_scan_at = self._started_at
        self._fits_one_page = self._page_count - previous_page_count <= 1
        if expected_ids and not listed_ids:
            await self._require_visible_project()
        self._member_ids = set(listed_ids)
        # An unlisted report was deleted, hidden or moved, left the filter, or is only missing from the index.
        await self._fetch_reports(filter(self._is_presumed_visible, expected_ids - listed_ids))
        return listed_ids

    async def _require_visible_project(self) -> None:
        """Some trackers return an empty list, not an error, for a project that the account cannot see."""
        project_key = self._scope.project
        if not project_key:
            return
        with suppress_not_found():
            if any(project.key == project_key for project in await self._collector.list_projects()):
                return
        with suppress_not_found():
            if await self._collector.find_unlisted_project(project_key):
                return
        raise RequestRejectedError(
            f"{self._collector.source} no longer shows the project {project_key}, so its reports were left "
            "unchanged; check your credentials, and its name with `bugmill harvest --list-projects`.",
            404,
        )

    async def _catch_up(self, previous_fetch_count: int) -> None:
        """Rescan for reports that changed during fetching, until a scan fetches nothing."""
        for _ in range(_MAX_CATCH_UP_SCANS):
            if self._fetch_count == previous_fetch_count:
                return
            previous_fetch_count = self._fetch_count
            await self._scan_listing(self._started_at - LOOKBACK)

    async def _scan_listing(self, changed_since: datetime | None, *, with_content: bool = False) -> set[str]:
        """List reports and return their ids. Stale ones are fetched while later pages are being listed."""
        listed_ids: set[str] = set()
        queued_ids: list[str] = []
        scan_started_at = self._collector.client.get_server_time()
        unlisted_count = 0  # Included in the progress total until the scan ends.

        async def handle_page(entries: Sequence[ListEntry], total: int | None) -> None:
            nonlocal unlisted_count
            self._page_count += 1
            listed_ids.update(entry.id for entry in entries)
            if with_content:
                self._stats.planned_count -= unlisted_count
                unlisted_count = max(0, (total or 0) - len(listed_ids))
                self._stats.planned_count += unlisted_count
            queued_ids.extend(self._process_entries(entries, scan_started_at))
            ready_count = len(queued_ids) - len(queued_ids) % self._collector.batch_size.value
            self._fetcher.schedule_fetches(group, queued_ids[:ready_count], self._save_retry_ids)
            del queued_ids[:ready_count]
            await self._fetcher.buffer.wait_for_capacity()

        async with open_task_group() as group:
            await self._collector.list_reports(self._scope, handle_page, changed_since, with_content)
            self._fetcher.schedule_fetches(group, queued_ids, self._save_retry_ids)
        self._stats.planned_count -= unlisted_count
        self._member_ids |= listed_ids
        return listed_ids

    def _process_entries(self, entries: Sequence[ListEntry], requested_at: datetime) -> list[str]:
        """Buffer the stale entries that include their report, and return the ids of the other stale ones."""
        stale_entries = [entry for entry in entries if self._is_stale(entry)]
        self._record_requests({entry.id: entry.updated_at for entry in stale_entries})
        versions = [entry.version for entry in stale_entries if entry.version]
        self._fetcher.accept_versions(versions, requested_at)
        self._save_retry_ids()
        return [entry.id for entry in stale_entries if not entry.version]

    async def _fetch_reports(self, report_ids: Iterable[str]) -> None:
        sorted_ids = sorted(report_ids, key=lambda report_id: (len(report_id), report_id))
        self._record_requests(dict.fromkeys(sorted_ids))
        async with open_task_group() as group:
            self._fetcher.schedule_fetches(group, sorted_ids, self._save_retry_ids)

    def _record_requests(self, listed_times: dict[str, datetime | None]) -> None:
        self._requested |= listed_times
        self._fetch_count += len(listed_times)
        self._stats.planned_count += len(listed_times)

    def _is_stale(self, entry: ListEntry) -> bool:
        if entry.is_out_of_scope:
            return False
        stored = self._stored_reports.get(entry.id)
        has_new_time = entry.updated_at is not None and not (stored and stored.updated_at == entry.updated_at)
        if entry.id in self._requested:
            return has_new_time and entry.updated_at != self._requested[entry.id]
        return has_new_time or entry.id in self._retry_ids or not self._has_valid_version(entry.id)

    def _has_valid_version(self, report_id: str) -> bool:
        """Return whether the report is stored completely, and has neither vanished nor been invalidated."""
        stored = self._stored_reports.get(report_id)
        if stored is None or stored.is_vanished or stored.fetched_at is None:
            return False
        return self._min_fetched_at is None or stored.fetched_at >= self._min_fetched_at

    def _lacks_comment_properties(self, report_id: str) -> bool:
        stored = self._stored_reports.get(report_id)
        return stored is not None and stored.lacks_comment_properties

    def _is_presumed_visible(self, report_id: str) -> bool:
        stored = self._stored_reports.get(report_id)
        return report_id in self._stats.failure_reasons or (stored is not None and not stored.is_vanished)

    def _get_expected_ids(self) -> set[str]:
        """Return the ids that the tracker's count should include."""
        if self._scope.is_filtered:
            return self._member_ids - self._stats.hidden_ids
        failed_ids = self._stats.failure_reasons.keys() & self._member_ids
        return self._stored_reports.get_visible_ids(self._scope.project) | failed_ids

    def _get_new_retry_ids(self) -> set[str]:
        candidate_ids = (*self._stats.failure_reasons, *self._stats.racy_ids)
        return {report_id for report_id in candidate_ids if report_id in self._requested}

    def _save_retry_ids(self) -> None:
        """Buffer the cursor with the reports. Until the scope is complete, only `retry_ids` changes."""
        if self._fetch_count:
            cursor = replace(self._cursor, retry_ids=sorted(self._retry_ids | self._get_new_retry_ids()))
            self._fetcher.buffer.set_cursor(self._scope.cursor_key, cursor)

    def _save_final_cursor(self) -> None:
        expected_ids = self._get_expected_ids()
        self._stats.in_scope_ids |= expected_ids
        cursor = SyncCursor(
            changed_since=self._compute_next_changed_since(expected_ids),
            last_full_scan_at=self._last_full_scan_at,
            fits_one_page=self._fits_one_page,
            invalidated_at=self._invalidated_at,
            retry_ids=sorted(self._get_new_retry_ids()),
            member_ids=sorted(expected_ids) if self._scope.is_filtered else [],
            has_comment_properties=True,
        )
        self._fetcher.buffer.set_cursor(self._scope.cursor_key, cursor)

    def _compute_next_changed_since(self, report_ids: Collection[str]) -> datetime:
        """Go back `LOOKBACK`, and also past the newest reports, which holds for any index lag or skew."""
        stored_reports = filter(None, map(self._stored_reports.get, report_ids))
        update_times = (stored.updated_at for stored in stored_reports if stored.updated_at)
        newest_times = heapq.nlargest(_MAX_RELISTED_REPORTS + 1, update_times)
        lookback_start = self._started_at - LOOKBACK
        if not newest_times:
            return lookback_start
        # Starting just after a report keeps an old bulk edit out of every refresh.
        exclusive_starts = [time + timedelta(seconds=1) for time in newest_times]
        min_count_start = exclusive_starts[min(_MIN_RELISTED_REPORTS, len(exclusive_starts) - 1)]
        lag_start = max([newest_times[0] - _TYPICAL_INDEX_LAG, *exclusive_starts[_MAX_RELISTED_REPORTS:]])
        return min(lookback_start, min_count_start, lag_start)
