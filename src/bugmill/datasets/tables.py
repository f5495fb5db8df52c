"""Reads and writes Parquet in bounded memory. A file's bytes depend only on its rows."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bugmill.datasets.workspace import BATCH_ROWS

REPORT_INDEX = "report_index"
"""The column of an intermediate table that holds a row number of reports.parquet."""

_ROW_GROUP_SIZE = 2 * BATCH_ROWS
_HIGH_CARDINALITY_COLUMNS = {"key", "key_a", "key_b", "summary", "description", "body"}


def write_parquet(file: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch | pa.Table]) -> int:
    """Write the `schema` columns of `batches` to `file`, and return the row count."""
    file.parent.mkdir(parents=True, exist_ok=True)
    string_columns = [field.name for field in schema if field.type == pa.string()]
    dictionary_columns = [name for name in string_columns if name not in _HIGH_CARDINALITY_COLUMNS]
    row_count = 0
    pending_write: Future[None] | None = None
    with (
        pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=dictionary_columns) as writer,
        ThreadPoolExecutor(1) as executor,
    ):
        # One row group is compressed and written while the next is computed.
        for row_group in _split_row_groups(schema, batches):
            if pending_write:
                pending_write.result()
            pending_write = executor.submit(writer.write_table, row_group)
            row_count += len(row_group)
        if pending_write:
            pending_write.result()
    return row_count


def _split_row_groups(schema: pa.Schema, batches: Iterable[pa.RecordBatch | pa.Table]) -> Iterator[pa.Table]:
    buffer = schema.empty_table()
    for batch in batches:
        buffer = pa.concat_tables([buffer, pa.table(batch.select(schema.names)).cast(schema)])
        while len(buffer) >= _ROW_GROUP_SIZE:
            # Pages break at chunk boundaries, and a query's chunking depends on the thread count.
            yield buffer[:_ROW_GROUP_SIZE].combine_chunks()
            buffer = buffer[_ROW_GROUP_SIZE:]
    if len(buffer):
        yield buffer.combine_chunks()


def read_batches(file: Path | pa.Buffer, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Yield the `columns` of a Parquet `file`, with one row group in memory at a time."""
    with pq.ParquetFile(file) as reader:
        for row_group in range(reader.num_row_groups):
            yield from reader.read_row_group(row_group, columns).to_batches(BATCH_ROWS)


def join_labels(reports_file: Path, columns: list[str], labels: pa.Table) -> Iterator[pa.Table]:
    """Yield `labels`, which is sorted by `REPORT_INDEX`, joined with the `columns` of `reports_file`."""
    report_indices, start = labels[REPORT_INDEX].to_numpy(), 0
    with pq.ParquetFile(reports_file) as reader:
        for row_group in range(reader.num_row_groups):
            end = start + reader.metadata.row_group(row_group).num_rows
            low, high = np.searchsorted(report_indices, [start, end])
            if low < high:
                reports = reader.read_row_group(row_group, columns).take(report_indices[low:high] - start)
                yield pa.table(reports.columns + labels[low:high].columns, columns + labels.column_names)
            start = end
