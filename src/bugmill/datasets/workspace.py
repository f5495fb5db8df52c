"""A temporary DuckDB database with bounded memory, so the warehouse is locked only while it is copied."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb
import pyarrow as pa

from bugmill.common.filesystem import choose_staging_parent
from bugmill.common.temporary import create_temporary_directory
from bugmill.errors import BugmillError
from bugmill.warehouse import Warehouse

MEMORY_LIMIT = "1500MB"
THREAD_COUNT = min(os.cpu_count() or 1, 4)
"""Each thread needs its own share of the memory limit."""
BATCH_ROWS = 8192
_COPY_ROW_GROUP_SIZE = 32768


class Workspace:
    """Runs the scripts in sql/ on `connection`. `directory` is temporary, for its files."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, directory: Path) -> None:
        self.connection = connection
        self.directory = directory

    def copy_tables(self, source: duckdb.DuckDBPyConnection, queries: Mapping[str, str]) -> None:
        """Run each of `queries` on `source`, and expose its result here as a view named after its key."""
        for name, query in queries.items():
            file = str(self.directory / f"{name}.parquet")
            source.execute(
                f"COPY ({query}) TO ? (FORMAT parquet, ROW_GROUP_SIZE {_COPY_ROW_GROUP_SIZE})", [file]
            )
            self.connection.read_parquet(file).create_view(name)

    def run_script(self, script_name: str, **variables: object) -> duckdb.DuckDBPyRelation:
        """Run sql/`script_name`.sql, which reads `variables` with getvariable(). They stay set afterwards.

        If the script ends with a query, read its result before running anything else.
        """
        for name, value in variables.items():
            self.connection.execute(f"SET VARIABLE {name} = ?", [value])
        return self.connection.sql(_read_script(script_name))

    def stream_script(self, script_name: str) -> pa.RecordBatchReader:
        """Run a script, and return the result of its last query in batches."""
        return self.run_script(script_name).to_arrow_reader(BATCH_ROWS)

    def query_table(self, query: str) -> pa.Table:
        return self.connection.sql(query).to_arrow_table()


@contextmanager
def open_workspace(near: Path | None = None) -> Iterator[Workspace]:
    """Yield a workspace in a private directory beside `near`, as the system's temporary one may be in RAM."""
    with create_temporary_directory(near and choose_staging_parent(near)) as directory:
        config: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": MEMORY_LIMIT,
            "threads": THREAD_COUNT,
            "temp_directory": str(directory / "spill"),
        }
        try:
            with duckdb.connect(config=config) as connection:
                connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                yield Workspace(connection, directory)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            problem = str(error).partition("\n")[0]
            raise BugmillError(
                f"{problem}; check the free memory, and the free space for {directory}."
            ) from error


@contextmanager
def open_warehouse_reader(warehouse: str | Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a read-only connection to `warehouse`, with a workspace's memory and thread limits."""
    with Warehouse(warehouse).open_reader() as connection:
        yield connection.execute(f"SET memory_limit = '{MEMORY_LIMIT}'; SET threads = {THREAD_COUNT}")


@cache
def _read_script(name: str) -> str:
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")
