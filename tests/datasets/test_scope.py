import pytest

from bugmill import NotEnoughDataError, UsageError, build
from tests.report_factories import (
    make_change,
    make_report,
    make_time,
    make_tracker_reports,
    read_rows_by_key,
    store_reports,
)
from tests.warehouse.jira_issues import import_issues, make_issue


def test_the_error_for_restricted_reports_names_the_option_that_includes_them(tmp_path):
    issues = [make_issue(number, security={"name": "Staff"}) for number in range(1, 4)]
    with pytest.raises(
        NotEnoughDataError, match=r"3 restricted.*bugmill build --include-restricted"
    ) as error:
        build("triage", import_issues(tmp_path, issues), tmp_path / "triage")
    assert "--type" not in str(error.value)


def test_keys_are_qualified_only_where_they_collide(tmp_path):
    warehouse = store_reports(
        tmp_path / "warehouse", make_tracker_reports(make_report(1, source="other"), make_report(2, id="2b"))
    )
    keys = set(read_rows_by_key(build("triage", warehouse, tmp_path / "snapshot"), "reports"))
    assert {"other:P-1", "tracker:P-1", "tracker:P-2#2", "tracker:P-2#2b", "P-3"} < keys


def test_scope_uses_the_project_at_filing(tmp_path):
    moved_in = make_report(1, changes=(make_change(50, "project", "Q", "P"),))
    moved_out = make_report(2, project="Q", changes=(make_change(50, "project", "P", "Q"),))
    warehouse = store_reports(
        tmp_path / "warehouse", make_tracker_reports(moved_in, moved_out, make_report(3, project="Q"))
    )
    snapshot = build("triage", warehouse, tmp_path / "snapshot", projects=["p"], filed_before=make_time(40))
    assert list(read_rows_by_key(snapshot, "reports"))[:2] == ["P-2", "P-4"]
    assert snapshot.manifest["dropped"] == {"filed in another project": 1, "filed outside the dates": 1}
    with pytest.raises(UsageError, match="no project R; choose from P, Q"):
        build("triage", warehouse, tmp_path / "second", projects=["R"])
