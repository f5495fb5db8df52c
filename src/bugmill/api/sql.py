"""`bugmill.sql`."""

from pathlib import Path

import pyarrow as pa

from bugmill.warehouse import Warehouse
from bugmill.warehouse.querying import run_query


def sql(query: str, warehouse: str | Path) -> pa.Table:
    """Run a read-only query on a warehouse.

    Args:
        query: A query in DuckDB's SQL dialect.
        warehouse: The warehouse directory.

    Returns:
        The result as a pyarrow table, with times in UTC.

    Raises:
        UsageError: `query` is invalid, or would change the warehouse.
        FormatError: `warehouse` is not a readable warehouse.
    """
    return run_query(Warehouse(warehouse), query)
