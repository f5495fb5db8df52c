from dataclasses import replace

import pytest

import bugmill

pytestmark = pytest.mark.slow


def test_file_gives_each_report_the_suggestion_for_its_key_or_fields(
    finished_run, advisor, report_rows, tmp_path
):
    stored, reused_key = report_rows[400], "BETA-5"
    lines = [
        "Key;Title;Component",
        f"{stored['key']};{stored['summary']};",
        f"{reused_key};Disk quota leaks;storage",
        "NEW-3;;Editor",
    ]
    (tmp_path / "new.csv").write_text("\r\n".join(lines), "utf-16")
    batch = bugmill.suggest(finished_run, file=[tmp_path / "new.csv"] * 2)
    by_fields = advisor.suggest({"summary": "Disk quota leaks", "components": "Storage", "project": "BETA"})
    assert batch.suggestions == (advisor.suggest(stored["key"]), replace(by_fields, key=reused_key))
    assert [problem.where for problem in batch.problems] == ["report NEW-3"] and not batch.complete


def test_each_key_gets_a_suggestion_or_a_problem(finished_run, advisor, report_rows):
    keys = [report_rows[400]["key"], "ALPHA-99999", report_rows[300]["key"]]
    batch = bugmill.suggest(finished_run, key=keys)
    assert batch.suggestions == (advisor.suggest(keys[0]), advisor.suggest(keys[2]))
    assert [problem.where for problem in batch.problems] == ["report ALPHA-99999"]


def test_future_date_in_a_file_changes_no_suggestion(finished_run, advisor, tmp_path):
    summary = "Socket handshake times out in proxy"
    lines = ["id,summary,created", f"1,{summary},", f"2,{summary},2099-01-01T00:00:00Z", f"3,{summary},"]
    (tmp_path / "new.csv").write_text("\n".join(lines))
    batch = bugmill.suggest(finished_run, file=tmp_path / "new.csv")
    expected = advisor.suggest({"summary": summary})
    assert [replace(suggestion, key=None) for suggestion in batch.suggestions] == [expected] * 3
