"""The labeled queries that retrieval models are trained and calibrated on."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bugmill.models.rows import ReportAtCreation, convert_report_rows, convert_to_list
from bugmill.snapshot import Snapshot

_MAX_CALIBRATION_QUERIES = 4000


class LabeledQuery(NamedTuple):
    """A report, and the keys of its earlier duplicates, oldest first."""

    report: ReportAtCreation
    duplicates: list[str]


def read_queries(snapshot: Snapshot, split: str) -> list[LabeledQuery]:
    return _convert_rows(snapshot.read(split))


def read_duplicate_queries(snapshot: Snapshot, split: str) -> list[LabeledQuery]:
    """Return the queries of a split that have at least one duplicate."""
    table = snapshot.read(split)
    return _convert_rows(table.filter(pc.greater(pc.list_value_length(table["duplicates"]), 0)))


def read_calibration_queries(snapshot: Snapshot) -> list[LabeledQuery]:
    """Return the latest training and validation queries, and their period's reports that were still open.

    The splits hold only reports that were resolved at the cut-off. Duplicates are resolved sooner than
    others, so without the open reports, which count as having no duplicate, they would seem too frequent.
    """
    table = pa.concat_tables([snapshot.read("train"), snapshot.read("valid")])
    queries = _convert_rows(table[-_MAX_CALIBRATION_QUERIES:])
    if not queries or not snapshot.test_from:
        return queries
    created_at, known_at = pc.field("created_at"), pc.field("known_at")
    is_in_period = (created_at >= queries[0].report.created_at) & (
        created_at <= queries[-1].report.created_at
    )
    is_open = known_at.is_null() | (known_at >= snapshot.test_from)
    open_reports = convert_report_rows(snapshot.read("reports").filter(is_in_period & is_open))
    keys = {query.report.key for query in queries}
    queries += [LabeledQuery(report, []) for report in open_reports if report.key not in keys]
    return sorted(queries, key=lambda query: query.report.created_at or 0)[-_MAX_CALIBRATION_QUERIES:]


def _convert_rows(table: pa.Table) -> list[LabeledQuery]:
    rows = zip(convert_report_rows(table), convert_to_list(table, "duplicates"), strict=True)
    return [LabeledQuery(report, duplicates or []) for report, duplicates in rows]
