import pytest
from typer.testing import CliRunner

import bugmill
from bugmill.cli import app
from tests.models.snapshots import make_reports, write_snapshot


@pytest.mark.slow
def test_evaluate_prints_the_metrics_the_baselines_and_the_calibration(tmp_path):
    snapshot, model, out = (str(tmp_path / name) for name in ("snapshot", "model", "result"))
    write_snapshot(tmp_path / "snapshot", "triage", make_reports(100))
    bugmill.train(snapshot, model, model="ranker", encoder="none")
    result = CliRunner().invoke(app, ["evaluate", model, snapshot, "--out", out])
    assert result.exit_code == 0
    for text in ("All 20 test rows", "svm-refitted", "Target precision", "Fixer's training rows"):
        assert text in result.stdout
