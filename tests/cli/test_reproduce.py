import json
import shutil

import pytest
from typer.testing import CliRunner

from bugmill import reproduce, sweep
from bugmill.cli import app
from tests.evaluation.comparison.conftest import no_plots as no_plots
from tests.experiments.reproduction.data_files import SINGLE_RUN, write_data_files


@pytest.mark.slow
@pytest.mark.usefixtures("no_plots")
def test_reproduce_reuses_a_sweep_from_another_machine_and_reports_an_invalid_file(tmp_path):
    data_directory = write_data_files(tmp_path / "data")
    local, remote = tmp_path / "local", tmp_path / "remote"
    selection = {"sets": ["jdt", "mozilla"], "models": "svm"}
    prepared = reproduce("triage", data_directory, local, prepare=True, **selection, **SINGLE_RUN)
    assert (prepared.cells, prepared.sweep, prepared.complete) == (2, None, False)
    shutil.copytree(local, remote)
    sweep(remote / "grid.toml", remote / "sweep", jobs=1)
    shutil.move(remote / "sweep", local)

    options = "--dataset jdt --dataset mozilla --model svm --folds 1 --repeats 1".split()
    command = ["reproduce", "triage", "--data", str(data_directory), "--out", str(local), *options]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 1
    assert "jdt_data.csv cannot be used" in result.stderr
    assert "Cells: 0 run, 2 finished earlier" in result.stdout
    assert "easier, random 20%" in result.stdout
    json_result = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert json_result["tables"][0]["name"] == "table-7"
