"""Memory limit of a writer, and eviction of the blocks that DuckDB caches below that limit."""

from contextlib import suppress

from duckdb import DuckDBPyConnection, OutOfMemoryException

WRITER_MEMORY_LIMIT = "2GB"
_MAX_CACHED_BYTES = 4 << 20


def evict_cached_blocks(connection: DuckDBPyConnection) -> None:
    """Free the table blocks that DuckDB has cached, by lowering its memory limit for a moment.

    DuckDB caches every block that it writes, up to the limit. A permanently low limit would fail on one large
    report.
    """
    ((cached_bytes, total_bytes),) = connection.execute("""
        SELECT sum(memory_usage_bytes) FILTER (tag = 'BASE_TABLE'), sum(memory_usage_bytes)
        FROM duckdb_memory()""").fetchall()
    if cached_bytes > _MAX_CACHED_BYTES:
        with connection.cursor() as other_connection, suppress(OutOfMemoryException):
            other_connection.execute(
                f"SET memory_limit = '{total_bytes - cached_bytes + _MAX_CACHED_BYTES // 2}B'"
            )
        connection.execute(f"SET memory_limit = '{WRITER_MEMORY_LIMIT}'")
