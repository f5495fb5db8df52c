"""What stands as_baseline a triage model in its evaluation."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import bugmill
from bugmill.cli import app
from bugmill.evaluation import baselines
from bugmill.evaluation.report import ReportSection, render_report
from tests.models.triage.ranker import project
from tests.models.triage.ranker.project import REPORTS, TEST_REPORTS

BASELINE_NAMES = ["reporter", "recent", "svm-refitted"]


@pytest.fixture(scope="module")
def result(model_path, snapshot, tmp_path_factory):
    return bugmill.evaluate(model_path, snapshot.path, tmp_path_factory.mktemp("result"))


def render_result(snapshot, model, result):
    path = snapshot.path / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"dropped": {}}))
    return render_report([ReportSection("triage", snapshot.path, [(model, result)])], [], [])


def test_the_baselines_are_scored_on_the_same_rows(result):
    saved = json.loads((result.path / "metrics.json").read_text())
    self_fix_count = sum(report["fixer"] == report["reporter"] for report in TEST_REPORTS)
    assert (result.model, list(saved["baselines"]), saved["missing_baselines"]) == (
        "ranker",
        BASELINE_NAMES,
        {},
    )
    assert {each["others"]["rows"] for each in saved["baselines"].values()} == {
        len(TEST_REPORTS) - self_fix_count
    }
    reporter, recent, svm = (result.baselines[name].overall.metrics["top_1"] for name in BASELINE_NAMES)
    assert reporter == self_fix_count / len(TEST_REPORTS)
    assert result.metrics["top_1"] > svm > max(recent, reporter)


def test_a_rule_has_the_same_metrics_as_a_baseline_and_as_a_model(result, snapshot, tmp_path):
    model = bugmill.train(snapshot.path, tmp_path / "model", model="reporter").path
    as_model, as_baseline = (
        bugmill.evaluate(model, snapshot.path, tmp_path / "result"),
        result.baselines["reporter"],
    )
    assert (as_model.metrics, as_model.others_list) == (as_baseline.overall.metrics, as_baseline.others_list)
    assert (as_model.confidence, as_model.baselines) == (None, result.baselines)


def test_metrics_agree_with_advise(result, ranker):
    for each in result.confidence.abstention:
        advice = ranker.advise(TEST_REPORTS, 1, precision=each.asked)
        assert each.coverage == sum(item.confident for item in advice) / len(TEST_REPORTS)
    others = [report for report in TEST_REPORTS if report["fixer"] != report["reporter"]]
    advice = zip(others, ranker.advise(others, 3, others=True), strict=True)
    hits = sum(report["fixer"] in project.get_fixer_names(each) for report, each in advice)
    assert result.others_list.metrics["top_3"] == hits / len(others)


def test_the_command_and_the_html_report_show_the_baselines(model_path, snapshot, tmp_path):
    output = CliRunner().invoke(
        app, ["evaluate", str(model_path), str(snapshot.path), "--out", str(tmp_path)]
    )
    html = render_result(snapshot, model_path, tmp_path)
    for name in BASELINE_NAMES:
        assert sum(line.strip().startswith(name) for line in output.stdout.splitlines()) == 3
        assert html.count(f"<code>{name}</code>") == 3
    assert "Precision reached" in output.stdout
    assert "Precision against coverage" in html


def test_a_random_split_skips_the_baselines_and_gives_the_reason(model_path, tmp_path, monkeypatch):
    monkeypatch.setattr(baselines, "RANK_FUNCTIONS", dict.fromkeys(BASELINE_NAMES))
    snapshot = project.write_snapshot(tmp_path / "snapshot", by_time=False)
    result = bugmill.evaluate(model_path, snapshot.path, tmp_path / "result")
    assert (result.baselines, list(result.missing_baselines)) == ({}, BASELINE_NAMES)
    assert render_result(snapshot, model_path, result.path).count("does not go by time") == 3


def test_the_reporter_baseline_is_missing_without_reporters(tmp_path):
    computed = baselines.Baselines.evaluate(
        project.write_snapshot(tmp_path, [each | {"reporter": None} for each in REPORTS])
    )
    assert computed.missing == {"reporter": "The training reports name no reporters."}
    assert [each.others for each in computed.measured.values()] == [None, None]


@pytest.mark.parametrize("overrides", [{"summary": "", "description": ""}, {"fixer": "dev01"}], ids=str)
def test_the_svm_needs_neither_words_nor_two_fixers(tmp_path, overrides):
    computed = baselines.Baselines.evaluate(
        project.write_snapshot(tmp_path, [each | overrides for each in REPORTS[:60]])
    )
    assert computed.measured["svm-refitted"].overall.metrics["top_5"] > 0.5


def test_without_scikit_learn_only_the_svm_is_missing(model_path, snapshot, tmp_path):
    script = "import sys; sys.modules.update(sklearn=None); from bugmill.cli import app; app()"
    command = [sys.executable, "-c", script, "evaluate", model_path, snapshot.path, "--out", tmp_path]
    process = subprocess.run(command, capture_output=True, text=True)
    assert "Not compared with svm-refitted. This needs sklearn" in process.stdout, process.stderr
    assert list(json.loads((tmp_path / "metrics.json").read_text())["baselines"]) == BASELINE_NAMES[:2]
