import pytest

import bugmill
from bugmill import formats
from bugmill.formats.options import ParseOptions
from bugmill.warehouse import Warehouse
from tests.formats.samples import encode_json, make_bugzilla_bug
from tests.warehouse.queries import query_rows

REPORTS_QUERY = "SELECT source, id, summary, assignee FROM reports ORDER BY ALL"


def make_flattened_row(content_id, bug_id, created_at):
    """Return the version that release 0.3.0 stored for a Perceval item."""
    cells = [("assigned_to", "Dev One"), ("bug_id.__text__", bug_id), ("creation_ts.__text__", created_at)]
    options = ParseOptions(columns=(("assignee", "assigned_to"), ("description", "__text__"))).encode()
    return formats.parse_report_version(
        "row", "import", encode_json({"id": content_id, "cells": cells}), options
    )


@pytest.mark.parametrize("command", ["import", "reparse"])
@pytest.mark.slow
def test_a_flattened_row_merges_into_the_bug_with_its_id_and_creation_time(tmp_path, command):
    warehouse, bugs = tmp_path / "warehouse", [make_bugzilla_bug(1), make_bugzilla_bug(2)]
    with Warehouse(warehouse).open_writer() as writer:
        writer.write([make_flattened_row("a" * 16, "1", "2020-03-01 10:00:00 +0100")])
        writer.write([make_flattened_row("b" * 16, "2", "2001-01-01 10:00:00 +0100")])
        if command == "reparse":
            writer.write(formats.parse_report_version("bugzilla", "site", encode_json(bug)) for bug in bugs)
    if command == "reparse":
        assert bugmill.reparse(warehouse) == 3
    else:
        (tmp_path / "bugs.json").write_bytes(encode_json(bugs))
        assert bugmill.import_(tmp_path / "bugs.json", warehouse, source="site").added == 2
    assert query_rows(warehouse, REPORTS_QUERY) == [
        ("import", "b" * 16, None, "Dev One"),
        ("site", "1", "Hang number 1", "dev01@example.org"),
        ("site", "2", "Hang number 2", "dev01@example.org"),
    ]
    assert query_rows(warehouse, "SELECT count(*) FROM payloads") == [(4,)]
