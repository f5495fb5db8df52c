"""A Parquet table."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bugmill.errors import FormatError
from bugmill.formats.files import table
from bugmill.formats.files.items import ImportSettings, Item
from bugmill.formats.files.streams import Stream, ensure_seekable

_BATCH_ROWS = 1024


def read_items(stream: Stream, path: str, settings: ImportSettings) -> Iterator[Item]:
    with ensure_seekable(stream) as file:
        try:
            yield from table.read_objects(partial(_read_rows, pq.ParquetFile(file), path), path, settings)
        except pa.ArrowException as error:
            raise FormatError(f"the Parquet file is damaged ({error})") from error


def _read_rows(file: pq.ParquetFile, path: str) -> Iterator[tuple[str, Any]]:
    rows = (row for batch in file.iter_batches(_BATCH_ROWS, use_threads=False) for row in batch.to_pylist())
    return ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))
