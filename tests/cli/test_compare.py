import pytest
from typer.testing import CliRunner

from bugmill.cli import app
from tests.evaluation.comparison.conftest import no_plots as no_plots
from tests.evaluation.comparison.results import write_fold_results


@pytest.mark.usefixtures("no_plots")
def test_compare_prints_the_means_the_tests_and_each_note_once(tmp_path):
    results = write_fold_results(tmp_path / "results", {"a": [30], "b": [10]}, notes=["A stand-in."])
    result = CliRunner().invoke(app, ["compare", str(results), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0
    assert "75.0 (" in result.stdout
    assert "a > b" in result.stdout
    assert result.stdout.count("Note: A stand-in.") == 1
