import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bugmill.cli import app
from bugmill.datasets.synthetic import generate_reports
from bugmill.deployment.manifest import ModelScores, TaskSummary
from bugmill.deployment.pipeline import RunResult
from bugmill.deployment.tasks import RUN_TASKS
from tests.deployment import runs


@pytest.mark.slow
def test_run_explains_a_task_without_data_and_finishes_the_others(cli, tmp_path):
    options = ["--out", tmp_path / "run", "--epochs", 1, "--encoder", "none", "--json"]
    process = cli("run", runs.write_minimal_table(tmp_path / "bugs", 400), *options)
    assert process.returncode == 0, process.stderr
    output = json.loads(process.stdout)
    assert list(output) == ["report", "tasks", "harvested", "imported", "in_use", "warnings", "complete"]
    triage, pairs, _ = output["tasks"]
    assert set(RUN_TASKS["triage"].model_names) - {model["model"] for model in triage["results"]} == {
        "reporter"
    }
    page = runs.ParsedPage(tmp_path / "run/report.html")
    assert pairs["missing"]["pairs"] in page.text
    assert "<script>alert(1)</script>" in page.text
    assert "script" not in page.tags


@pytest.mark.slow
def test_run_prints_the_scores_and_the_deployed_models(tmp_path):
    table_file = runs.write_rows(tmp_path / "bugs", runs.generate_rows(200))
    with runs.patch_to_train_only_rankers():
        result = CliRunner().invoke(
            app, ["run", str(table_file), "--out", str(tmp_path), "--encoder", "none"]
        )
    assert result.exit_code == 0, result.output
    [metrics_file] = tmp_path.glob("results/triage-*/ranker/metrics.json")
    top_1 = json.loads(metrics_file.read_text())["metrics"]["top_1"]
    ranker_row = next(line for line in result.stdout.splitlines() if line.startswith("ranker"))
    assert ranker_row.split()[1] == f"{top_1:.1%}"
    assert "In use for triage: models/" in result.stdout


@pytest.mark.parametrize(("non_self_fixed_mrr", "is_printed"), [(0.25, True), (0.5, False)])
def test_run_prints_the_non_self_fixed_scores_only_if_they_differ(
    monkeypatch, non_self_fixed_mrr, is_printed
):
    scores = ModelScores("ranker", "", {"mrr": 0.5}, {"mrr": non_self_fixed_mrr})
    summary = TaskSummary("triage", "", "", {"mrr": "MRR"}, [scores], [], {})
    result = RunResult(Path("report.html"), (), summaries=(summary,))
    monkeypatch.setattr("bugmill.api.run.run", lambda *_, **__: result)
    output = CliRunner().invoke(app, ["run", "bugs", "--out", "run"]).stdout
    assert "50.0%" in output
    assert ("fixer is not the reporter" in output) == ("25.0%" in output) == is_printed


@pytest.mark.slow
def test_run_prints_one_line_for_bad_input_and_leaves_no_directory(cli, serve, tmp_path):
    (tmp_path / "broken").write_text('{"issues": [')
    url = serve(generate_reports(5), "jira").url
    arguments_by_message = {
        "no file or directory": [tmp_path / "absent"],
        "broken or cut short": [tmp_path / "broken"],
        "ALPHA": [url, "--project", "ALFA"],
        "not a time zone": [url, runs.write_minimal_table(tmp_path / "bugs", 3), "--timezone", "Mars"],
        "no device": [url, "--device", "abacus"],
    }
    for expected, arguments in arguments_by_message.items():
        process = cli("run", *arguments, "--out", tmp_path / "run")
        assert process.returncode in (1, 2)
        assert [expected in line for line in process.stderr.splitlines()] == [True], process.stderr
        assert not (tmp_path / "run").exists()
