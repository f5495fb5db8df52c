"""Resolving a key such as HDFS-123 to a report id, for versions that have only the key."""

from collections.abc import Iterable, Mapping, Sequence

from duckdb import DuckDBPyConnection

from bugmill.records import ReportVersion
from bugmill.warehouse.batch import Batch

ReportId = tuple[str, str]
"""A source, and an id or key in that source."""

# The range selects the ids that start with a digit, and lets DuckDB skip the row groups that have none.
_STORED_KEYS_QUERY = """
    SELECT report_keys.source, key, id FROM report_keys
    JOIN incoming ON report_keys.source = incoming.source AND key = incoming.report_id
    WHERE id BETWEEN '0' AND ':'"""


def map_keys_to_ids(versions: Iterable[ReportVersion]) -> dict[ReportId, str]:
    """Return the id for each current or former key of the `versions` that have both a key and an id."""
    id_by_key = {}
    for report in (version.report for version in versions):
        if report.key and "-" in report.key and report.id.isdecimal():
            old_keys = [change.old for change in report.changes or () if change.field == "key" and change.old]
            id_by_key.update(
                {(report.source, key): report.id for key in (report.key, *old_keys) if "-" in key}
            )
    return id_by_key


def resolve_keys(
    connection: DuckDBPyConnection, versions: Sequence[ReportVersion], id_by_key: Mapping[ReportId, str]
) -> None:
    """Replace each id in `versions` that is a key with its id in `id_by_key`, or else in the warehouse."""
    keyed_reports = [version.report for version in versions if "-" in version.report.id]
    batch = Batch(connection, "report_ids", [(report.source, report.id) for report in keyed_reports])
    known_ids = {(source, key): id for source, key, id in batch.execute(_STORED_KEYS_QUERY) if id.isdecimal()}
    known_ids.update(id_by_key)
    for report in keyed_reports:
        report.id = known_ids.get((report.source, report.id), report.id)
