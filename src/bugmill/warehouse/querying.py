"""Running a user's SQL query on a warehouse."""

import duckdb
import pyarrow as pa

from bugmill.errors import UsageError
from bugmill.warehouse.database import Warehouse


def run_query(warehouse: Warehouse, query: str) -> pa.Table:
    """Return the result of `query` on a read-only connection. Raise `UsageError` if it fails."""
    with warehouse.open_reader() as connection:
        try:
            result = connection.sql(query)
            return pa.table({}) if result is None else result.to_arrow_table()
        except duckdb.Error as error:
            first_paragraph = str(error).partition("\n\n")[0]
            reason = " ".join(first_paragraph.split())
            if "read-only" in reason:
                reason = "it would change the warehouse, which `sql` opens read-only."
            raise UsageError(f"The query failed: {reason}") from error
