"""A run follows the warehouse's classification of resolutions, and ignores reports from the future."""

from datetime import UTC, datetime

import pytest

import bugmill
from bugmill.deployment.manifest import DeploymentManifest
from bugmill.deployment.statistics import summarize_projects
from tests.deployment import runs


def count_fixes(run_path):
    return sum(project.fixed for project in DeploymentManifest.read(run_path).projects)


def test_summarize_projects_counts_fixes_and_duplicates_in_any_language(tmp_path):
    outcomes = [
        ("Behoben", ""),
        ("Done-Errata", ""),
        ("", "Done"),
        ("Doublon", ""),
        ("Won't Do", ""),
        ("", ""),
    ]
    rows = [
        {"key": f"APP-{number}", "summary": "Crash", "resolution": resolution, "status": status}
        for number, (resolution, status) in enumerate(outcomes, 1)
    ]
    runs.import_rows(rows, tmp_path / "run")
    [project] = summarize_projects(tmp_path / "run/warehouse", ["app"])
    assert (project.reports, project.fixed, project.duplicates) == (6, 3, 1)


@pytest.mark.slow
def test_run_names_an_unrecognized_resolution_until_it_is_classified(report_rows, tmp_path):
    rows = [
        row | {"resolution": "Zapped"} if row["resolution"] == "Fixed" else row for row in report_rows[:250]
    ]
    fix_count, run_path = sum(row["resolution"] == "Zapped" for row in rows), tmp_path / "run"
    result = runs.run_on_rows(rows, run_path, report=True)
    [warning] = result.warnings
    assert f"Zapped ({fix_count})" in warning and str(run_path / "warehouse") in warning
    assert f"count as not fixed: Zapped ({fix_count})" in result.report.read_text()
    assert count_fixes(run_path) == 0 and "triage" not in result.in_use

    bugmill.classify(run_path / "warehouse", fixed="zapped")
    result = runs.run_on_rows(rows, run_path)
    assert result.warnings == () and count_fixes(run_path) == fix_count
    assert len(bugmill.suggest(run_path, summary="Disk quota leaks").fixers) == 5


@pytest.mark.slow
def test_report_dated_in_the_future_changes_no_other_suggestion(run_copy, finished_run, report_rows):
    future = datetime(2099, 1, 1, tzinfo=UTC)
    dates = dict.fromkeys(["created", "updated", "resolved"], future)
    row = report_rows[450] | dates | {"key": "ALPHA-9999", "resolution": "Fixed", "duplicate_of": ""}
    runs.run_on_rows([row], run_copy)
    expected, actual = bugmill.Advisor(finished_run), bugmill.Advisor(run_copy)
    for query in (
        *({"summary": other["summary"]} for other in report_rows[450:520:5]),
        report_rows[400]["key"],
    ):
        assert actual.suggest(query) == expected.suggest(query)
    assert (
        max(project.last for project in DeploymentManifest.read(run_copy).projects)
        == report_rows[499]["created"].date()
    )
