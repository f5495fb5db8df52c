"""Storing report versions, and keeping the derived tables consistent with them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import batched, chain, pairwise
from typing import Any, Literal, NamedTuple

import msgspec
from duckdb import DuckDBPyConnection
from xxhash import xxh3_128_digest

from bugmill.common.timestamps import assume_utc
from bugmill.errors import BugmillError
from bugmill.records import Payload, ReportVersion
from bugmill.warehouse import copies, keys, payloads, people, rows
from bugmill.warehouse.batch import Batch
from bugmill.warehouse.keys import ReportId
from bugmill.warehouse.merge import are_different_reports, merge_versions
from bugmill.warehouse.payloads import VersionsByDigest
from bugmill.warehouse.terms import TermWriter

REPARSE_BATCH_SIZE = 2048
"""The number of stored reports that are parsed again at a time."""
ID_COLUMN_BY_TABLE = {"reports": "id", "comments": "report_id", "changes": "report_id", "links": "report_id"}
"""The column with the report's id, in each table whose rows are derived from one report."""

Outcome = Literal["added", "updated", "unchanged"]

_VANISHED_TIMES_QUERY = """
    SELECT source, id, vanished_at::TIMESTAMP
    FROM reports SEMI JOIN (SELECT source, report_id AS id FROM incoming) USING (source, id)
    WHERE vanished_at IS NOT NULL"""
_MARK_VANISHED_QUERY = """
    UPDATE reports SET vanished_at = ? FROM incoming
    WHERE reports.source = incoming.source AND id = incoming.report_id AND vanished_at IS NULL"""
_DELETE_CURSORS_QUERY = """
    DELETE FROM cursors USING incoming
    WHERE cursors.source = incoming.source AND cursors.scope = incoming.scope"""


class Cursor(NamedTuple):
    """The resume point of the harvest of one `scope`. `state` is any JSON value."""

    source: str
    scope: str
    state: Any


@dataclass(frozen=True)
class WriteCounts:
    """The number of reports with each outcome."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0


class _TransactionState:
    """State that a transaction reads on first use, instead of once for each batch."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        self._term_writer: TermWriter | None = None

    @cached_property
    def has_keyed_payloads(self) -> bool:
        """Whether a payload may be stored under a key such as `APP-12` instead of its report's id."""
        query = "SELECT 1 FROM payloads WHERE contains(report_id, '-') LIMIT 1"
        return bool(self._connection.execute(query).fetchall())

    def get_term_writer(self) -> TermWriter:
        self._term_writer = self._term_writer or TermWriter(self._connection)
        return self._term_writer

    def flush_shared_tables(self) -> None:
        """Finish the tables that all reports share, if the transaction derived any rows."""
        if self._term_writer:
            self._term_writer.flush_times()
            people.resolve_account_ids(self._connection)
            copies.propagate_restrictions(self._connection)


class Writer:
    """Writes to a warehouse. Each call is one transaction, unless it is made inside `transaction()`."""

    def __init__(self, open_transaction: Callable[[], AbstractContextManager[DuckDBPyConnection]]) -> None:
        self._open_transaction = open_transaction
        self._connection: DuckDBPyConnection | None = None
        self._state: _TransactionState

    @contextmanager
    def transaction(self) -> Iterator[DuckDBPyConnection]:
        """Commit all calls inside the block together. Readers wait until it ends."""
        if self._connection:
            yield self._connection
            return
        with self._open_transaction() as self._connection:
            self._state = _TransactionState(self._connection)
            try:
                yield self._connection
                self._state.flush_shared_tables()
            finally:
                self._connection = None

    def write(self, versions: Iterable[ReportVersion], cursors: Iterable[Cursor] = ()) -> WriteCounts:
        """Store `versions` atomically with the `cursors` that resume after them."""
        with self.transaction() as connection:
            counts = Counter(self.store_versions(versions).values())
            _write_cursors(connection, cursors)
        return WriteCounts(counts["added"], counts["updated"], counts["unchanged"])

    def store_versions(
        self, versions: Iterable[ReportVersion], checked_source: str | None = None
    ) -> dict[ReportId, Outcome]:
        """Store `versions`, and return the outcome for each report.

        `checked_source` may mix several trackers. Raises `BugmillError` if two reports there have one id.
        """
        with self.transaction() as connection:
            incoming = _group_by_report(connection, list(versions), self._state.has_keyed_payloads)
            self._state.has_keyed_payloads |= any("-" in id for _, id in incoming)
            updated_ids, unchanged_ids = _compare_with_stored(connection, incoming)
            changed = {id: new_versions for id, new_versions in incoming.items() if id not in unchanged_ids}
            updated_batch = Batch(connection, "report_ids", updated_ids)
            stored = payloads.read_versions(updated_batch, excluded=changed)
            payloads.write_payloads(connection, changed, may_exist=bool(updated_ids))
            combined = {
                id: [*stored.get(id, ()), *new_versions.values()] for id, new_versions in changed.items()
            }
            for (source, _), group in combined.items():
                if source == checked_source and len(group) > 1:
                    _check_id_collision(group)
            _derive_tables(connection, self._state.get_term_writer(), combined, updated_batch)
        outcomes: dict[ReportId, Outcome] = dict.fromkeys(changed, "added")
        outcomes.update(dict.fromkeys(updated_ids, "updated"))
        outcomes.update(dict.fromkeys(unchanged_ids, "unchanged"))
        return outcomes

    def reparse_reports(
        self, report_ids: Sequence[ReportId], row_range: tuple[int, int] | None = None
    ) -> None:
        """Derive the rows of `report_ids` again. `row_range` bounds the row ids of their payloads."""
        with self.transaction() as connection:
            batch = Batch(connection, "report_ids", report_ids)
            versions = payloads.read_versions(batch, row_range=row_range)
            _derive_tables(connection, self._state.get_term_writer(), versions, batch)

    def mark_vanished(self, source: str, ids: Iterable[str]) -> None:
        """Record that the tracker no longer shows the reports `ids`. A later fetch clears the mark."""
        with self.transaction() as connection:
            batch = Batch(connection, "report_ids", [(source, id) for id in ids])
            batch.execute(_MARK_VANISHED_QUERY, datetime.now(UTC))


def _group_by_report(
    connection: DuckDBPyConnection, versions: list[ReportVersion], has_keyed_payloads: bool
) -> dict[ReportId, VersionsByDigest]:
    """Group `versions`. Payloads stored under a key that they resolve are deleted, and join the groups."""
    id_by_key = keys.map_keys_to_ids(versions)
    if has_keyed_payloads and (
        keyed := payloads.read_versions(Batch(connection, "report_ids", list(id_by_key)))
    ):
        keyed_batch = Batch(connection, "report_ids", list(keyed))
        for table, id_column in (ID_COLUMN_BY_TABLE | {"payloads": "report_id"}).items():
            _delete_rows(keyed_batch, table, id_column)
        versions = [*chain.from_iterable(keyed.values()), *versions]
    keys.resolve_keys(connection, versions, id_by_key)
    groups: dict[ReportId, VersionsByDigest] = defaultdict(dict)
    for version in versions:
        groups[version.report.source, version.report.id][xxh3_128_digest(version.payload.body)] = version
    return groups


def _delete_rows(report_ids: Batch, table: str, id_column: str) -> None:
    report_ids.execute(
        f"DELETE FROM {table} USING incoming "
        f"WHERE {table}.source = incoming.source AND {table}.{id_column} = incoming.report_id"
    )


def _compare_with_stored(
    connection: DuckDBPyConnection, incoming: dict[ReportId, VersionsByDigest]
) -> tuple[list[ReportId], set[ReportId]]:
    """Return the ids of the stored reports that `incoming` updates, and of those that it leaves unchanged."""
    batch = Batch(connection, "report_ids", list(incoming))
    stored_options = payloads.read_stored_options(batch)
    vanished_times = _read_vanished_times(batch) if stored_options else {}

    def is_stored(id: ReportId, digest: bytes, payload: Payload) -> bool:
        if stored_options[id].get(digest) != payload.options:
            return False
        # Fetching a known payload is an update if the report had vanished, or has reverted to that state.
        latest_digests = list(stored_options[id])[-len(incoming[id]) :]
        return payload.fetched_at is None or (digest in latest_digests and id not in vanished_times)

    unchanged_ids = {
        id
        for id in stored_options
        if all(is_stored(id, digest, version.payload) for digest, version in incoming[id].items())
    }
    return [id for id in stored_options if id not in unchanged_ids], unchanged_ids


def _read_vanished_times(report_ids: Batch) -> dict[ReportId, datetime]:
    return {(source, id): assume_utc(time) for source, id, time in report_ids.execute(_VANISHED_TIMES_QUERY)}


def _check_id_collision(versions: list[ReportVersion]) -> None:
    reports = (version.report for version in versions if rows.has_report_fields(version.report))
    for first, second in pairwise(reports):
        if are_different_reports(first, second):
            raise BugmillError(
                f"Two different reports have the id {first.id}, so these files were not imported; "
                "import each tracker's files with a --source NAME of its own."
            )


def _derive_tables(
    connection: DuckDBPyConnection,
    term_writer: TermWriter,
    versions: dict[ReportId, list[ReportVersion]],
    stale_ids: Batch,
) -> None:
    """Replace the derived rows of `stale_ids` with those of the merged `versions`."""
    vanished_times = {
        id: vanished_at
        for id, vanished_at in _read_vanished_times(stale_ids).items()
        if not _is_fetched_since(versions.get(id, ()), vanished_at)
    }
    reports = [merge_versions(group) for group in versions.values()]
    reclassified_ids = term_writer.add_terms(reports)
    reports = [term_writer.link_classifier.mark_duplicates(report) for report in reports]
    rows_by_table = rows.make_derived_rows(reports, vanished_times)
    for table, id_column in ID_COLUMN_BY_TABLE.items():
        _delete_rows(stale_ids, table, id_column)
        Batch(connection, table, rows_by_table[table]).insert()
    people.write_people(connection, reports)
    for report_ids in batched(sorted(reclassified_ids - versions.keys()), REPARSE_BATCH_SIZE):
        batch = Batch(connection, "report_ids", report_ids)
        _derive_tables(connection, term_writer, payloads.read_versions(batch), batch)


def _is_fetched_since(versions: Iterable[ReportVersion], time: datetime) -> bool:
    return any(version.payload.fetched_at and version.payload.fetched_at >= time for version in versions)


def _write_cursors(connection: DuckDBPyConnection, cursors: Iterable[Cursor]) -> None:
    states = {(cursor.source, cursor.scope): msgspec.json.encode(cursor.state).decode() for cursor in cursors}
    batch = Batch(connection, "cursors", [(*key, state) for key, state in states.items()])
    batch.execute(_DELETE_CURSORS_QUERY)
    batch.insert()
