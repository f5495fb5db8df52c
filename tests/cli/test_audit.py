import json

import pytest

from bugmill import build
from tests.report_factories import make_report, make_tracker_reports, store_reports

pytestmark = pytest.mark.slow


def test_audit_prints_faults_and_exits_with_1_if_strict(tmp_path, cli):
    reports = make_tracker_reports(make_report(3, assignee="nobody@example.org"))
    warehouse = store_reports(tmp_path / "warehouse", reports)
    snapshot = build("triage", warehouse, tmp_path / "snapshot", keep_placeholders=True, min_fixes=0)
    assert "FAULT 1 of 40 rows have a placeholder" in cli("audit", snapshot.path).stdout
    process = cli("audit", snapshot.path, "--strict", "--json")
    assert (process.returncode, json.loads(process.stdout)["task"]) == (1, "triage")
