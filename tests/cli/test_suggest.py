# ruff: noqa: F401, F811 - the run fixtures are imported

import json

import pytest
from typer.testing import CliRunner

import bugmill
from bugmill.cli import app
from tests.deployment.runs import finished_run, report_rows

pytestmark = pytest.mark.slow


def test_suggest_prints_what_the_function_returns_without_control_codes(cli, finished_run, tmp_path):
    expected = bugmill.suggest(finished_run, summary="Marmalade", top=2)
    process = cli("suggest", finished_run, "--summary", "Marmalade", "--top", 2, "--json")
    logins = [fixer["person"] for fixer in json.loads(process.stdout)["fixers"]]
    assert logins == [fixer.person for fixer in expected.fixers]
    (tmp_path / "new.csv").write_text("id,summary,component\n1,Marmalade,\n2,,Editor\n")
    process = cli("suggest", finished_run, "--file", tmp_path / "new.csv")
    assert expected.duplicates[0].url in process.stdout
    assert "<img" in process.stdout and "\x1b" not in process.stdout
    assert process.returncode == 1 and "report 2" in process.stderr


def test_suggest_accepts_repeated_keys(finished_run, report_rows):
    keys = [report_rows[400]["key"], report_rows[300]["key"]]
    arguments = ["suggest", str(finished_run), "--json", "--key", keys[0]]
    assert json.loads(CliRunner().invoke(app, arguments).stdout)["key"] == keys[0]
    result = CliRunner().invoke(app, [*arguments, "--key", keys[1]])
    assert [suggestion["key"] for suggestion in json.loads(result.stdout)["suggestions"]] == keys
    assert result.exit_code == 0
