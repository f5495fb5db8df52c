from bugmill import stats
from bugmill.records import Person
from tests.report_factories import make_change, make_duplicate, make_report, make_time, store_reports


def test_stats_equal_the_expected_values(tmp_path):
    reports = [
        make_report(
            0, components=("A", "B"), assignee="dev1@example.org", people=(Person("dev1@example.org"),)
        ),
        make_report(
            1, components=("B",), resolved_at=None, changes=(make_change(4, "resolution", None, "Fixed"),)
        ),
        make_report(2, assignee="nobody", resolved_at=None, updated_at=make_time(12)),
        make_duplicate(3, 1, resolved_at=make_time(4)),
        make_report(9, resolution="", resolved_at=None),
        make_report(10, project=None, created_at=None),
    ]
    warehouse = store_reports(tmp_path / "warehouse", reports)
    row, undated = stats(warehouse)
    assert (row.first_filed, row.last_filed, row.components, row.issues) == (
        make_time(0).date(),
        make_time(9).date(),
        2,
        5,
    )
    assert (row.issues_per_day, row.duplicates, row.duplicate_share) == (0.5, 1, 0.2)
    assert (row.median_days_to_resolve, row.resolved_by_last_change) == (2, 1)
    assert row.fixes_per_developer == {"dev1@example.org": 2}
    assert (undated.project, undated.issues_per_day) == (None, None)
    assert [row.project for row in stats(warehouse, projects=["p"])] == ["P"]
