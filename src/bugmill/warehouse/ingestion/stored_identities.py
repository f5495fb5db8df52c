"""Keeping a report's stored source and id when a later release would identify it differently."""

from collections.abc import Iterator
from itertools import chain

from duckdb import DuckDBPyConnection

from bugmill import formats
from bugmill.formats.sources import DEFAULT_SOURCE
from bugmill.records import ReportVersion

_KEYED_CONTENT_IDS_QUERY = """
    SELECT source, key, min(id) FROM reports
    WHERE key <> id AND regexp_full_match(id, '[0-9a-f]{16}') GROUP BY ALL"""
"""Rows that got a content id at import, and whose key column was recognised only by a later `reparse`."""


def apply_stored_identities(
    connection: DuckDBPyConnection,
    first: ReportVersion,
    others: Iterator[ReportVersion],
    *,
    keep_source: bool,
) -> Iterator[ReportVersion]:
    """Return `first` and `others`, each with the source and id under which its report is already stored.

    The iterator does not use `connection`. With `keep_source`, only ids change.
    """
    content_ids = {
        (source, key): id for source, key, id in connection.execute(_KEYED_CONTENT_IDS_QUERY).fetchall()
    }
    has_default_source = not keep_source and _is_stored_without_origin(connection, first)
    replaced_source = first.payload.source if has_default_source else None

    def apply_identity(version: ReportVersion) -> ReportVersion:
        payload, report = version.payload, version.report
        if payload.source == replaced_source:
            return formats.parse_report_version(payload.format, DEFAULT_SOURCE, payload.body, payload.options)
        if payload.format == "row":
            report.id = content_ids.get((report.source, report.key), report.id)
        return version

    return map(apply_identity, chain([first], others))


def _is_stored_without_origin(connection: DuckDBPyConnection, version: ReportVersion) -> bool:
    """Return whether `version` is a Bugzilla bug with a source of its own, yet stored in the default one."""
    report = version.report
    if version.payload.format != "bugzilla" or report.source == DEFAULT_SOURCE:
        return False
    query = "SELECT 1 FROM reports WHERE source = ? AND id = ? AND created_at = ?"
    return bool(connection.execute(query, [DEFAULT_SOURCE, report.id, report.created_at]).fetchall())
