"""Several batches in one transaction."""

import pytest

from bugmill import formats
from bugmill.formats.options import Options
from bugmill.warehouse import Warehouse
from tests.datasets.reports import day
from tests.formats.samples import encode
from tests.warehouse.jira_issues import make_issue


def read_issue(number):
    return formats.read("jira", "site", encode(make_issue(number)))


def store_batches(directory, *copies):
    warehouse = Warehouse(directory)
    with warehouse.writing() as writer, writer.transaction():
        for copy in copies:
            writer.store([copy])
    return warehouse


@pytest.mark.parametrize("numbers", [(1, 3, 2), (3, 2, 1)])
def test_a_term_is_stored_once_with_its_latest_time(tmp_path, numbers):
    store_batches(tmp_path, read_issue(numbers[0]))
    with store_batches(tmp_path, *map(read_issue, numbers[1:])).reading() as connection:
        rows = connection.execute("SELECT name, epoch(seen_at) FROM terms WHERE field = 'type'").fetchall()
    assert rows == [("Bug", day(3.5).timestamp())]


def test_a_row_stored_under_a_key_joins_its_report_from_a_later_batch(tmp_path):
    body = encode({"id": "P-2", "cells": [("key", "P-2"), ("title", "Crash")]})
    row = formats.read("row", "site", body, Options(columns=(("key", "key"), ("summary", "title"))).encode())
    with store_batches(tmp_path, read_issue(1), row, read_issue(2)).reading() as connection:
        assert connection.execute("SELECT id FROM reports ORDER BY id").fetchall() == [("1001",), ("1002",)]
