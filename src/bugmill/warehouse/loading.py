"""Storing any number of report versions in bounded memory."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from bugmill.records import ReportVersion
from bugmill.warehouse.batch import Batch
from bugmill.warehouse.memory import evict_cached_blocks
from bugmill.warehouse.writer import Writer

_MAX_BATCH_VERSIONS = 2048
_MAX_BATCH_BYTES = 8 << 20
_BATCHES_PER_COMMIT = 8
"""A commit loads all the uncommitted data into memory, so this bounds the peak."""

_REPORT_COUNT_QUERY = "SELECT count(*) FROM reports"
_CHANGE_COUNTS_QUERY = """
    SELECT count(*) FILTER (is_changed), count(*) FILTER (NOT is_changed)
    FROM (SELECT source, id, bool_or(is_changed) AS is_changed FROM written_reports GROUP BY ALL)
    SEMI JOIN reports USING (source, id)"""
# The join with `payloads` excludes payloads that have since moved from a key to their report's id.
_WAITING_COUNT_QUERY = """
    SELECT count(DISTINCT (source, id)) FROM written_reports ANTI JOIN reports USING (source, id)
    SEMI JOIN (SELECT source, report_id AS id FROM payloads) USING (source, id)"""


class LoadCounts(NamedTuple):
    """Counts of distinct reports. Those that are `waiting` have only comments, history or links so far."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    waiting: int = 0


def load_versions(
    writer: Writer, versions: Iterable[ReportVersion], checked_source: str | None = None
) -> LoadCounts:
    """Store `versions`, writing one batch while the next is parsed.

    Nothing in `checked_source` is committed before the end, so that an id collision there stores nothing.
    """
    with writer.transaction() as connection, ThreadPoolExecutor(1) as executor:
        connection.execute(
            "CREATE TEMP TABLE written_reports (source VARCHAR, id VARCHAR, is_changed BOOLEAN)"
        )
        initial_count = _query_count(connection, _REPORT_COUNT_QUERY)
        pending_write: Future[None] = executor.submit(lambda: None)
        can_commit = True
        for number, batch in enumerate(_split_batches(versions), 1):
            can_commit = can_commit and all(version.report.source != checked_source for version in batch)
            should_commit = can_commit and number % _BATCHES_PER_COMMIT == 0
            pending_write.result()
            pending_write = executor.submit(
                _write_batch, writer, connection, batch, checked_source, should_commit
            )
        pending_write.result()
        return _count_outcomes(connection, initial_count)


def _split_batches(versions: Iterable[ReportVersion]) -> Iterator[list[ReportVersion]]:
    batch: list[ReportVersion] = []
    size_bytes = 0
    for version in versions:
        batch.append(version)
        size_bytes += len(version.payload.body)
        if size_bytes >= _MAX_BATCH_BYTES or len(batch) == _MAX_BATCH_VERSIONS:
            yield batch
            batch, size_bytes = [], 0
    if batch:
        yield batch


def _write_batch(
    writer: Writer,
    connection: DuckDBPyConnection,
    batch: list[ReportVersion],
    checked_source: str | None,
    should_commit: bool,
) -> None:
    outcomes = writer.store_versions(batch, checked_source)
    rows = [(*report_id, outcome != "unchanged") for report_id, outcome in outcomes.items()]
    Batch(connection, "written_reports", rows).insert()
    if should_commit:
        connection.commit().begin()
    evict_cached_blocks(connection)


def _count_outcomes(connection: DuckDBPyConnection, initial_count: int) -> LoadCounts:
    added_count = _query_count(connection, _REPORT_COUNT_QUERY) - initial_count
    ((changed_count, unchanged_count),) = connection.execute(_CHANGE_COUNTS_QUERY).fetchall()
    waiting_count = _query_count(connection, _WAITING_COUNT_QUERY)
    return LoadCounts(added_count, changed_count - added_count, unchanged_count, waiting_count)


def _query_count(connection: DuckDBPyConnection, query: str) -> int:
    return int(connection.execute(query).fetchall()[0][0])
