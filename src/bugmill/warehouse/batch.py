"""Passing Python rows to a DuckDB query, as the table `incoming`.

The rows are written to a JSON Lines file. Arrow is no faster, and loads NumPy and pandas, which take more
memory than the data of an import.
"""

from collections.abc import Sequence
from functools import cache
from itertools import starmap
from pathlib import Path
from typing import Any

import msgspec
from duckdb import DuckDBPyConnection

from bugmill.common.temporary import create_temporary_directory

Row = tuple[Any, ...]

_TEXT, _LIST, _BOOLEAN, _TIME, _BYTES = "VARCHAR", "VARCHAR[]", "BOOLEAN", "TIMESTAMPTZ", "BLOB"
_OBJECT_SIZE_MARGIN_BYTES = 1024
_ENCODER = msgspec.json.Encoder()


def _define_columns(names: str, **types: str) -> dict[str, str]:
    """Return the type of each of the space-separated `names`: the one in `types`, or else text."""
    return dict.fromkeys(names.split(), _TEXT) | types


_SCHEMAS = {
    "reports": _define_columns(
        "source id key project type summary description status resolution priority severity components "
        "versions reporter assignee created_at updated_at resolved_at restricted has_comments has_history "
        "vanished_at former_keys",
        **dict.fromkeys(("components", "versions", "former_keys"), _LIST),
        **dict.fromkeys(("created_at", "updated_at", "resolved_at", "vanished_at"), _TIME),
        **dict.fromkeys(("restricted", "has_comments", "has_history"), _BOOLEAN),
    ),
    "comments": _define_columns(
        "source report_id id author created_at body private visibility_known",
        created_at=_TIME,
        private=_BOOLEAN,
        visibility_known=_BOOLEAN,
    ),
    "changes": _define_columns(
        "source report_id position changed_at author field old_value new_value",
        position="INTEGER",
        changed_at=_TIME,
    ),
    "links": _define_columns("source report_id type outward target_id target_key", outward=_BOOLEAN),
    "people": _define_columns("source login account_id display_name is_bot", is_bot=_BOOLEAN),
    "terms": _define_columns(
        "source project field name id category from_history seen_at", from_history=_BOOLEAN, seen_at=_TIME
    ),
    "overrides": _define_columns("field name class"),
    "payloads": _define_columns(
        "source report_id digest format options fetched_at body", digest=_BYTES, fetched_at=_TIME, body=_BYTES
    ),
    "cursors": _define_columns("source scope state"),
    "report_ids": _define_columns("source report_id"),
    "written_reports": _define_columns("source id is_changed", is_changed=_BOOLEAN),
    "bug_identities": _define_columns("source report_id bug_id created_at", created_at=_TIME),
    "payload_moves": _define_columns("source report_id new_source new_id"),
}
"""The columns of each kind of batch. A schema named after a table has the columns of that table, in order."""


class Batch:
    """`rows` with the columns of `schema_name`. A query on an empty batch is not run."""

    def __init__(self, connection: DuckDBPyConnection, schema_name: str, rows: Sequence[Row]) -> None:
        self._connection, self._schema_name = connection, schema_name
        self._json_lines = _ENCODER.encode_lines(starmap(_define_row_type(schema_name), rows))

    def execute(self, query: str, *parameters: object) -> list[Row]:
        """Run `query` and return its rows. Select times as TIMESTAMP: a TIMESTAMPTZ would need pytz."""
        if not self._json_lines:
            return []
        with create_temporary_directory() as directory:
            file = directory / "batch.jsonl"
            file.write_bytes(self._json_lines)
            scan = _build_scan_query(_SCHEMAS[self._schema_name], file, len(self._json_lines))
            return self._connection.execute(
                f"WITH incoming AS ({scan}) {query}", parameters or None
            ).fetchall()

    def insert(self) -> None:
        """Append the rows to the table that the schema is named after."""
        self.execute(f"INSERT INTO {self._schema_name} FROM incoming")


@cache
def _define_row_type(schema_name: str) -> type[msgspec.Struct]:
    """Return a struct whose JSON keys are the column indices, which keeps the file small."""
    keys = {name: str(index) for index, name in enumerate(_SCHEMAS[schema_name])}
    return msgspec.defstruct(schema_name, list(keys), rename=keys, gc=False)


def _build_scan_query(columns: dict[str, str], file: Path, size_bytes: int) -> str:
    json_types, selections = {}, []
    for index, (name, column_type) in enumerate(columns.items()):
        is_binary = column_type == _BYTES
        json_types[str(index)] = _TEXT if is_binary else column_type
        selections.append(f'from_base64("{index}") AS {name}' if is_binary else f'"{index}" AS {name}')
    quoted_path = str(file).replace("'", "''")
    return f"""
        SELECT {", ".join(selections)} FROM read_json(
            '{quoted_path}', format = 'newline_delimited', columns = {json_types},
            maximum_object_size = {size_bytes + _OBJECT_SIZE_MARGIN_BYTES}, hive_partitioning = false)"""
