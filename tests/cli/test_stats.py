import json

import pytest

from tests.report_factories import make_report, make_time, store_reports

pytestmark = pytest.mark.slow


def test_stats_marks_an_upper_bound_and_filters_by_project(tmp_path, cli):
    reports = [make_report(2, resolved_at=None, updated_at=make_time(4)), make_report(3, project="Q")]
    warehouse = store_reports(tmp_path / "warehouse", reports)
    assert "at most 2.0" in cli("stats", "-w", warehouse).stdout
    assert len(json.loads(cli("stats", "-w", warehouse, "--project", "P", "--json").stdout)["projects"]) == 1
