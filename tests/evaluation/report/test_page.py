import json

import pytest

import bugmill
from bugmill.evaluation.report import ReportSection, render_report
from tests.models.snapshots import make_reports, write_snapshot


def test_render_report_escapes_warnings_and_explains_a_missing_task():
    html = render_report([ReportSection("pairs", missing={"pairs": "No duplicates."})], [], ["<b>"])
    assert "This task was not run. No duplicates." in html
    assert "&lt;b&gt;" in html and "<b>" not in html


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "model", "caption"),
    [
        ("triage", "ranker", "Precision against coverage"),
        ("pairs", "vsm", "Precision against recall"),
        ("retrieval", "bm25", "Recall on the test reports"),
    ],
)
def test_render_report_shows_the_table_and_plots_of_each_task(tmp_path, task, model, caption):
    snapshot_path, model_path, result_path = (tmp_path / name for name in ("snapshot", "model", "result"))
    write_snapshot(snapshot_path, task, make_reports(60))
    bugmill.train(snapshot_path, model_path, model=model, encoder="none")
    bugmill.evaluate(model_path, snapshot_path, result_path)
    manifest_file = snapshot_path / "manifest.json"
    manifest_file.write_text(json.dumps(json.loads(manifest_file.read_text()) | {"dropped": {"empty": 1200}}))
    html = render_report([ReportSection(task, snapshot_path, [(model_path, result_path)])], [], [])
    assert f"<code>{model}</code>" in html
    assert f"<figcaption>{caption}" in html
    assert "empty (1,200)" in html
