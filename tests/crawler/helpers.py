"""Helpers that set up a harvest, and read it back for comparison with the mock tracker."""

import os
from collections import defaultdict

from msgspec.structs import replace

from bugmill.datasets.synthetic import generate_reports
from bugmill.records import Change, Comment, Link, Report
from bugmill.warehouse import Warehouse
from tests.tracker import EMAIL, TOKEN, Response

UNLIMITED_RATE = 10_000
"""A rate limit that is never reached."""


def make_reports(count, seed=0, **fields):
    return [replace(report, **fields) for report in generate_reports(count, seed)]


def set_credentials(url, dialect, token=TOKEN):
    os.environ.update(BUGMILL_HOST=url, BUGMILL_TOKEN=token, BUGMILL_EMAIL=EMAIL * (dialect == "jira-cloud"))


def list_request_paths(tracker):
    return [request.path for request in tracker.requests]


def respond_404_to(tracker, *path_suffixes):
    tracker.hook = lambda request: request.path.endswith(path_suffixes) and Response.from_status(404)


def query_rows(warehouse, query):
    with Warehouse(warehouse).open_reader() as connection:
        return connection.sql(query).to_arrow_table().to_pylist()


def read_stored_reports(warehouse):
    """Return the reports that are not marked as vanished, rebuilt from the tables that users query."""
    tables = {
        "comments": (Comment, "id, author, created_at, body, private"),
        "changes": (Change, "changed_at, author, field, old_value, new_value"),
        "links": (Link, "type, outward, target_id, target_key"),
    }
    records = defaultdict(list)
    with Warehouse(warehouse).open_reader() as connection:
        for table, (record_class, columns) in tables.items():
            for row in (
                connection.sql(f"SELECT report_id, {columns} FROM {table}").to_arrow_table().to_pylist()
            ):
                report_id, *values = row.values()
                records[report_id, table].append(record_class(*values))
        report_rows = connection.sql("FROM reports WHERE vanished_at IS NULL").to_arrow_table().to_pylist()
    assert all(row["has_comments"] and row["has_history"] for row in report_rows)
    return [
        Report(
            **{name: value for name, value in row.items() if name in Report.__struct_fields__},
            **{table: tuple(records[row["id"], table]) for table in tables},
        )
        for row in report_rows
    ]
