import csv
import io
import json
import subprocess
import sys

import pytest

from tests.formats.samples import make_bugzilla_bug, make_jira_issue
from tests.warehouse.jira_issues import import_issues
from tests.warehouse.queries import query_rows


@pytest.mark.slow
def test_sql_prints_users_text_as_text_and_cannot_write(cli, tmp_path):
    summary = "=cmd() [bold]\x1b[2J"
    warehouse = import_issues(tmp_path, [make_jira_issue(summary=summary)])
    query = ("sql", "-w", warehouse, "SELECT summary, created_at, -1.5 AS n FROM reports")
    assert json.loads(cli(*query, "--json").stdout) == [
        {"summary": summary, "created_at": "2020-03-01T09:00:00.250000Z", "n": -1.5}
    ]
    assert list(csv.reader(io.StringIO(cli(*query, "--csv").stdout)))[1][::2] == [f"'{summary}", "-1.5"]
    assert "=cmd() [bold]\ufffd[2J" in cli(*query).stdout
    refused = cli("sql", "-w", warehouse, "DELETE FROM reports")
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert query_rows(warehouse, "SELECT count(*) FROM reports") == [(1,)]


@pytest.mark.slow
def test_sql_prints_a_duration_as_text(tmp_path):
    warehouse = import_issues(tmp_path, [make_bugzilla_bug(1)])
    query = "SELECT updated_at - created_at AS open FROM reports"
    command = [sys.executable, "-m", "bugmill", "sql", "-w", warehouse, query, "--json"]
    assert json.loads(subprocess.check_output(command)) == [{"open": "4 days, 0:00:00"}]
