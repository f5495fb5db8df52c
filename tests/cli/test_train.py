"""The output of `bugmill vectors`, `train` and `evaluate`."""

import json

import pytest
from typer.testing import CliRunner

from bugmill.cli import app
from tests.models import svm_fixtures

snapshot = svm_fixtures.snapshot
model_path = svm_fixtures.model_path


@pytest.mark.slow
@pytest.mark.usefixtures("gensim")
def test_commands_print_their_results_and_errors(cli, snapshot, model_path, tmp_path):
    def run_command(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    vectors_path = json.loads(run_command("vectors", snapshot, "--out", tmp_path / "vectors", "--json"))[
        "path"
    ]
    train = ("train", snapshot, "--out", tmp_path / "cnn")
    evaluate = ("evaluate", model_path, snapshot, "--out", tmp_path / "result")
    assert "Kept epoch 1 of 1" in run_command(
        *train, "--model", "cnn", "--embedding", f"vectors:{vectors_path}", "--epochs", 1
    )
    assert json.loads(run_command(*train, "--model", "svm", "--json"))["model"] == "svm"
    assert json.loads(run_command(*evaluate, "--json"))["rows"] == 20
    stdout = run_command(*evaluate)
    assert all(
        part in stdout for part in ("top_10", "not fixed by their reporter", "These reports are made up.")
    )
    process = cli("evaluate", snapshot, model_path, "--out", tmp_path / "result")
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert "is not a model" in process.stderr
