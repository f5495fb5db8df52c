"""Harvest a tracker into a warehouse."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bugmill.common import progress
from bugmill.common.timestamps import assume_utc, parse_iso_time
from bugmill.crawler.collector import Scope
from bugmill.crawler.http.config import HttpConfig
from bugmill.crawler.session import open_session
from bugmill.crawler.sync.cursors import SITE_CURSOR_KEY, SiteState, SyncCursor
from bugmill.crawler.sync.fetcher import Fetcher, SyncStats
from bugmill.crawler.sync.stored_reports import StoredReport, StoredReportIndex
from bugmill.crawler.sync.write_buffer import CommitBatch
from bugmill.errors import UsageError
from bugmill.warehouse import Cursor, Warehouse, Writer
from bugmill.warehouse.batch import Batch
from bugmill.warehouse.ingestion.fingerprints import compute_fingerprints

MAX_CONNECTIONS = 32
_VALID_YEARS = range(1970, 9999)

# An import without the tracker's ids stores reports under their keys, which no listed id will match.
_STORED_REPORTS_QUERY = """
    SELECT id, key, project, updated_at::TIMESTAMP,
        if(has_comments AND has_history, last_fetched_at, NULL)::TIMESTAMP,
        vanished_at NOT NULL,
        (source, id) IN (SELECT (source, report_id) FROM comments WHERE private AND NOT visibility_known)
    FROM reports SEMI JOIN incoming USING (source) LEFT JOIN (
        SELECT source, report_id AS id, max(fetched_at) AS last_fetched_at FROM payloads GROUP BY ALL
    ) USING (source, id)
    WHERE regexp_full_match(id, '[0-9]+')"""


@dataclass(frozen=True)
class HarvestFailure:
    """A report that could not be fetched."""

    report: str
    """Its key if that is known, and otherwise its id."""
    reason: str


@dataclass(frozen=True)
class HarvestResult:
    """The outcome of one harvest of one tracker."""

    source: str
    """The name under which the tracker's reports are stored."""
    dialect: str
    signed_in: bool
    projects: tuple[str, ...]
    """The project keys, as the tracker spells them."""
    reports: int
    """The number of reports in scope that are stored and still visible on the tracker."""
    added: int
    updated: int
    hidden: tuple[str, ...]
    """Reports that were listed or stored, but are now deleted or inaccessible."""
    vanished: int
    """The number of `hidden` reports that are stored. They are marked, not deleted."""
    failed: tuple[HarvestFailure, ...]
    unexplained: tuple[str, ...]
    """Messages about mismatched counts, truncated search results and rejected projects."""
    notes: tuple[str, ...]
    requests: int
    """The number of HTTP requests, including retries."""
    complete: bool
    """Whether `failed` and `unexplained` are both empty."""


def harvest_tracker(
    url: str,
    warehouse_path: str | Path,
    project_names: list[str],
    filters: Scope,
    config: HttpConfig,
    *,
    full: bool = False,
    pages: bool = False,
) -> HarvestResult:
    """Bring `project_names` (if empty, all projects) of the tracker at `url` up to date in a warehouse."""
    warehouse = Warehouse(warehouse_path)
    stored_cursors = warehouse.read_cursors()
    site_states = {
        source: msgspec.convert(state, SiteState)
        for (source, key), state in stored_cursors.items()
        if key == SITE_CURSOR_KEY
    }
    # A full harvest detects the dialect again on a site that had no API.
    detection_hints = {source: state for source, state in site_states.items() if state.uses_api or not full}
    with open_session(url, config, detection_hints, use_pages=pages) as session:
        source = session.collector.source
        site_state = session.restore_site_state(site_states.get(source), full=full)
        states = {
            key: state for (state_source, key), state in stored_cursors.items() if state_source == source
        }
        scopes = session.resolve_scopes(project_names, filters, lambda scope: scope.cursor_key in states)
        cursors = {
            scope: msgspec.convert(states.get(scope.cursor_key), SyncCursor | None) for scope in scopes
        }
        is_whole_site = not project_names and not filters.is_filtered
        with warehouse.open_writer() as writer, progress.track_step(f"Harvesting {source}") as step:
            fetcher = Fetcher(session.collector, StoredReportIndex(_read_stored_reports(warehouse, source)))
            batches = session.sync_scopes(fetcher, cursors, site_state, is_whole_site=is_whole_site)
            with closing(batches):
                for batch in batches:
                    step.total = fetcher.stats.planned_count or None
                    step.advance(fetcher.stats.completed_count - step.done)
                    # The dialect is stored even without reports, so that the next run can detect a block.
                    if batch or source not in site_states:
                        site_states[source] = replace(
                            site_state, dialect_state=session.collector.dialect_state
                        )
                        _commit_batch(writer, source, batch, site_states[source], fetcher.stats)
    return _build_result(fetcher, scopes)


def make_filter_scope(
    since: str | date | None, until: str | date | None = None, query: str | None = None
) -> Scope:
    """Return the scope of a whole tracker with these filters. Raises `UsageError` for an invalid date."""
    return Scope(
        since=_parse_date_option("--since", since),
        until=_parse_date_option("--until", until),
        query=(query or "").strip() or None,
    )


def make_http_config(
    connections: int = HttpConfig.connections,
    rate: float | None = None,
    timeout: float = HttpConfig.timeout_seconds,
    ca_file: str | Path | None = None,
    ignore_robots: bool = False,
) -> HttpConfig:
    """Validate the user's HTTP options and BUGMILL_CONTACT. Raises `UsageError` for an invalid one."""
    if not 1 <= connections <= MAX_CONNECTIONS:
        raise UsageError(f"--connections must be from 1 to {MAX_CONNECTIONS}, not {connections}.")
    if not timeout > 0:
        raise UsageError(f"--timeout must be greater than 0, not {timeout}.")
    if rate is not None and not rate > 0:
        raise UsageError(f"--rate must be greater than 0, not {rate}.")
    contact = os.environ.get("BUGMILL_CONTACT", "").strip()
    if not (contact.isascii() and contact.isprintable()):
        raise UsageError("BUGMILL_CONTACT is sent in a header, so it must be one line of ASCII.")
    return HttpConfig(
        connections=connections,
        requests_per_second=rate,
        timeout_seconds=timeout,
        ca_file=Path(ca_file) if ca_file else None,
        contact=contact or None,
        ignore_robots=ignore_robots,
    )


def _parse_date_option(option: str, value: str | date | None) -> datetime | None:
    if value is None:
        return None
    with suppress(ValueError):
        time = parse_iso_time(value)
        if time.year in _VALID_YEARS:
            return time.astimezone(UTC)
    raise UsageError(f"{option} must be a date from 1970 on, such as 2020-01-31, not {value!r}.")


def _read_stored_reports(warehouse: Warehouse, source: str) -> Iterator[tuple[str, StoredReport]]:
    with warehouse.open_reader() as connection:
        # A query parameter would make DuckDB import pandas, which takes longer than a small refresh.
        rows = Batch(connection, "report_ids", [(source, "")]).execute(_STORED_REPORTS_QUERY)
    for report_id, key, project, updated_at, fetched_at, is_vanished, lacks_properties in rows:
        updated_at = updated_at and assume_utc(updated_at)
        fetched_at = fetched_at and assume_utc(fetched_at)
        yield report_id, StoredReport(key, project, updated_at, fetched_at, is_vanished, lacks_properties)


def _commit_batch(
    writer: Writer, source: str, batch: CommitBatch, site_state: SiteState, stats: SyncStats
) -> None:
    """Store `batch`, and add to `stats.updated_ids` the reports that changed without a new `updated_at`."""
    refetched_ids = {version.report.id for version in batch.versions} - stats.added_ids - stats.updated_ids
    states = {**batch.cursors, SITE_CURSOR_KEY: site_state}
    with writer.transaction() as connection:
        old_fingerprints = compute_fingerprints(connection, source, refetched_ids)
        writer.write(batch.versions, [Cursor(source, key, state) for key, state in states.items()])
        new_fingerprints = compute_fingerprints(connection, source, refetched_ids)
        stats.updated_ids |= {
            report_id
            for report_id in refetched_ids
            if old_fingerprints.get(report_id) != new_fingerprints.get(report_id)
        }
        if batch.vanished_ids:
            writer.mark_vanished(source, batch.vanished_ids)


def _build_result(fetcher: Fetcher, scopes: list[Scope]) -> HarvestResult:
    collector, stored_reports, stats = fetcher.collector, fetcher.stored_reports, fetcher.stats

    def get_key(report_id: str) -> str:
        stored = stored_reports.get(report_id)
        return stored.key if stored else report_id

    in_scope_reports = filter(None, map(stored_reports.get, stats.in_scope_ids))
    visible_reports = [report for report in in_scope_reports if not report.is_vanished]
    projects = [scope.project for scope in scopes if scope.project]
    projects = projects or sorted({report.project for report in visible_reports if report.project})
    failures = tuple(
        HarvestFailure(get_key(report_id), reason)
        for report_id, reason in sorted(stats.failure_reasons.items())
    )
    unexplained = (*stats.discrepancies, *sorted(collector.truncation_warnings))
    return HarvestResult(
        source=collector.source,
        dialect=collector.dialect,
        signed_in=collector.signed_in,
        projects=tuple(projects),
        reports=len(visible_reports),
        added=len(stats.added_ids),
        updated=len(stats.updated_ids),
        hidden=tuple(map(get_key, sorted(stats.hidden_ids))),
        vanished=sum(stored_reports.get(report_id) is not None for report_id in stats.hidden_ids),
        failed=failures,
        unexplained=unexplained,
        notes=tuple(sorted(collector.notes)),
        requests=collector.client.request_count,
        complete=not (failures or unexplained),
    )
