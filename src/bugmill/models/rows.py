"""Model input: reports as of their creation, read from a snapshot or from a caller's dictionaries."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bugmill.common.timestamps import NEVER, assume_utc, from_microseconds, parse_iso_time
from bugmill.errors import UsageError
from bugmill.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class ReportAtCreation:
    """A report as of its creation.

    Unknown fields are empty. The attributes are `snapshot.FILED`'s columns.
    """

    key: str = ""
    summary: str = ""
    description: str = ""
    priority: str = ""
    reporter: str = ""
    components: tuple[str, ...] = ()
    created_at: datetime | None = None
    project: str = ""
    type: str = ""
    severity: str = ""
    versions: tuple[str, ...] = ()

    @classmethod
    def from_record(cls, record: "ReportInput") -> "ReportAtCreation":
        """Convert a dictionary with any of these fields.

        Other keys are ignored, so that no label leaks in.
        """
        if isinstance(record, ReportAtCreation):
            return record
        if not isinstance(record, Mapping) or not {"summary", "description"} & record.keys():
            raise UsageError("Give each report as a dictionary with a `summary`, a `description` or both.")
        texts = {field.name: _get_value(record, field.name) for field in fields(cls) if field.default == ""}
        return cls(
            **{name: "" if value is None else str(value) for name, value in texts.items()},
            components=_convert_to_strings(_get_value(record, "components")),
            versions=_convert_to_strings(_get_value(record, "versions")),
            created_at=parse_time_argument(_get_value(record, "created_at"), "created_at"),
        )

    @property
    def text(self) -> str:
        return f"{self.summary}\n{self.description}"


ReportInput = Mapping[str, Any] | ReportAtCreation
Pair = tuple[ReportAtCreation, ReportAtCreation]


def _get_value(record: Mapping[str, Any], name: str) -> Any:
    """Return `record[name]`, or None if it is absent or a missing-value marker."""
    value = record.get(name)
    # pandas writes a missing value as NaN or NaT, which differ from themselves.
    return None if isinstance(value, float | datetime) and value != value else value


def _convert_to_strings(value: Any) -> tuple[str, ...]:
    names = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(str(name) for name in names if name)


def parse_time_argument(value: Any, name: str) -> datetime | None:
    """Return `value`, a datetime or ISO 8601 text, with a time zone. `name` is the parameter, for errors."""
    if value is None or value == "":
        return None
    try:
        return assume_utc(value) if isinstance(value, datetime) else parse_iso_time(value)
    except ValueError as error:
        raise UsageError(f"`{name}` is {value!r}; give a datetime or an ISO 8601 time.") from error


def convert_to_list(table: pa.Table, name: str) -> list[Any]:
    """Return the column `name` as Python values. pyarrow's own conversion needs a time zone database."""
    if not pa.types.is_timestamp(table[name].type):
        return list(table[name].to_pylist())
    timestamps = table[name].cast(pa.int64()).to_pylist()
    return [None if microseconds is None else from_microseconds(microseconds) for microseconds in timestamps]


def convert_to_microseconds(column: Any) -> NDArray[np.int64]:
    """Return a timestamp `column` as microseconds since the epoch, with `NEVER` for null."""
    return np.array(column.cast(pa.int64()).fill_null(NEVER).to_numpy())


def find_indexes(column: Any, value_set: Any) -> NDArray[np.int32]:
    """Return the index in `value_set` of each value of `column`, or -1 if it is absent."""
    return np.asarray(pc.index_in(column, value_set).fill_null(-1).to_numpy())


def convert_report_rows(table: pa.Table) -> list[ReportAtCreation]:
    """Return the reports in a table with the columns of `snapshot.FILED`."""
    columns = []
    for field in fields(ReportAtCreation):
        column = convert_to_list(table, field.name)
        if field.default == "":
            column = [value or "" for value in column]
        elif field.default == ():
            column = [tuple(filter(None, names or ())) for names in column]
        columns.append(column)
    return [ReportAtCreation(*row) for row in zip(*columns, strict=True)]


def read_retrieval_rows(snapshot: Snapshot, split: str) -> tuple[list[ReportAtCreation], list[list[str]]]:
    """Return a split's reports, and the keys of each one's earlier duplicates."""
    table = snapshot.read(split)
    return convert_report_rows(table), [keys or [] for keys in convert_to_list(table, "duplicates")]


def read_triage_rows(snapshot: Snapshot, split: str) -> tuple[list[ReportAtCreation], list[str]]:
    """Return a split's reports and their fixers."""
    table = snapshot.read(split)
    return convert_report_rows(table), convert_to_list(table, "fixer")


def read_pair_rows(snapshot: Snapshot, split: str) -> tuple[list[Pair], list[int]]:
    """Return a split's pairs and their labels."""
    table = snapshot.read(split)
    pairs = list(zip(convert_to_list(table, "key_a"), convert_to_list(table, "key_b"), strict=True))
    report_table = snapshot.read("reports", [field.name for field in fields(ReportAtCreation)])
    is_in_pair = pc.is_in(report_table["key"], pa.array([key for pair in pairs for key in pair], pa.string()))
    reports = {report.key: report for report in convert_report_rows(report_table.filter(is_in_pair))}
    return [(reports[key_a], reports[key_b]) for key_a, key_b in pairs], convert_to_list(table, "label")
