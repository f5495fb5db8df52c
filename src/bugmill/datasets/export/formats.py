"""One writer for each export format. Each returns the row count."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bugmill.common.escaping import escape_spreadsheet_cell
from bugmill.datasets.export.columns import map_distinct
from bugmill.datasets.tables import write_parquet

Batches = Iterable[pa.RecordBatch]


def write_jsonl(file: Path, schema: pa.Schema, batches: Batches) -> int:
    row_count, encoder = 0, msgspec.json.Encoder()
    with file.open("wb") as stream:
        for batch in batches:
            converted = pa.record_batch(
                [_format_timestamps(column) for column in batch.columns], schema.names
            )
            lines = encoder.encode_lines(converted.to_pylist())
            # Readers that split on Unicode's line breaks would split a row at these.
            for character in "\x85\u2028\u2029":
                lines = lines.replace(character.encode(), json.dumps(character)[1:-1].encode())
            stream.write(lines)
            row_count += len(batch)
    return row_count


def write_csv(file: Path, schema: pa.Schema, batches: Batches) -> int:
    row_count, stored_schema = 0, get_stored_schema(schema, "csv")
    with pyarrow.csv.CSVWriter(file, stored_schema) as writer:
        for batch in batches:
            writer.write_batch(
                pa.record_batch([_format_csv_cells(column) for column in batch.columns], stored_schema)
            )
            row_count += len(batch)
    return row_count


def write_qrels(file: Path, batches: Batches) -> int:
    """Write TREC relevance judgements. Spaces separate the fields, so any in a key are percent-encoded."""
    row_count = 0
    with file.open("w", encoding="utf-8", newline="\n") as stream:
        for batch in batches:
            for query, duplicates in zip(
                batch["key"].to_pylist(), batch["duplicates"].to_pylist(), strict=True
            ):
                stream.writelines(f"{quote(query, ':/#')} 0 {quote(key, ':/#')} 1\n" for key in duplicates)
                row_count += len(duplicates)
    return row_count


def get_stored_schema(schema: pa.Schema, format: str) -> pa.Schema:
    """Return the types of `schema` in `format`: times are text outside Parquet, and so are lists in CSV."""

    def is_stored_as_text(data_type: pa.DataType) -> bool:
        return bool(pa.types.is_timestamp(data_type) or (format == "csv" and pa.types.is_list(data_type)))

    if format == "parquet":
        return schema
    return pa.schema(
        (field.name, pa.string() if is_stored_as_text(field.type) else field.type) for field in schema
    )


def _format_timestamps(column: pa.Array) -> pa.Array:
    if not pa.types.is_timestamp(column.type):
        return column
    return pc.strftime(column.cast(pa.timestamp("us")), "%Y-%m-%dT%H:%M:%SZ")


def _format_csv_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type):
        return pa.array(
            (json.dumps(members, ensure_ascii=False) for members in column.to_pylist()), pa.string()
        )
    if pa.types.is_string(column.type):
        # pandas ends a cell at a NUL.
        return map_distinct(
            pc.replace_substring(column, "\0", "\N{REPLACEMENT CHARACTER}"), escape_spreadsheet_cell
        )
    return _format_timestamps(column)


WRITERS: dict[str, Callable[[Path, pa.Schema, Batches], int]] = {
    "parquet": write_parquet,
    "csv": write_csv,
    "jsonl": write_jsonl,
}
