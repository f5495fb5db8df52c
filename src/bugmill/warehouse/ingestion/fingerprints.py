"""Hashes of stored reports, to detect changes that leave a report's `updated_at` as it was."""

from collections.abc import Collection

from duckdb import DuckDBPyConnection

from bugmill.warehouse.batch import Batch
from bugmill.warehouse.writer import ID_COLUMN_BY_TABLE


def compute_fingerprints(
    connection: DuckDBPyConnection, source: str, report_ids: Collection[str]
) -> dict[str, int]:
    """Return, by report id, a hash of all rows derived from the report. It does not depend on row order."""
    if not report_ids:
        return {}
    row_hashes = " UNION ALL ".join(
        f"SELECT stored.{column} AS id, hash(stored) AS row_hash "
        f"FROM {table} stored SEMI JOIN incoming "
        f"ON stored.source = incoming.source AND stored.{column} = incoming.report_id"
        for table, column in ID_COLUMN_BY_TABLE.items()
    )
    batch = Batch(connection, "report_ids", [(source, report_id) for report_id in report_ids])
    return dict(batch.execute(f"SELECT id, sum(row_hash) FROM ({row_hashes}) GROUP BY id"))
