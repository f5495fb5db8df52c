import json
import runpy
import subprocess
import sys

import pytest

import bugmill
from bugmill.cli import COMMANDS
from bugmill.serving.http.app import router
from tests.conftest import ROOT


def test_every_command_function_and_api_route_is_timed():
    timed = runpy.run_path(str(ROOT / "benchmarks/everything_steps.py"))
    pairs = {(step.command.split()[0], step.python.partition("(")[0]) for step in timed["STEPS"].values()}
    assert pairs == {(name.rstrip("_"), name) for name in COMMANDS if name in bugmill.__all__}
    assert len(pairs) == len(COMMANDS)
    api_routes = [route for route in router.routes if route.path.startswith("/api/")]
    assert api_routes
    assert {f"{method} {route.path}" for route in api_routes for method in route.methods} <= set(
        timed["ROUTES"]
    )


@pytest.mark.slow
def test_a_second_call_measures_only_what_is_missing(tmp_path):
    def run_benchmark(*steps):
        command = [
            sys.executable,
            ROOT / "benchmarks/everything.py",
            "--work",
            tmp_path,
            "--interfaces",
            "python",
        ]
        process = subprocess.run(
            [*command, "--sizes", "50", "--steps", *steps], capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return json.loads(next(tmp_path.glob("*/figures.json")).read_text()), process.stdout

    (first, _), (second, table) = run_benchmark("import"), run_benchmark("sql")
    assert (list(second), second["import"]) == (["import", "sql"], first["import"])
    assert [line.split(" | ")[0] for line in table.splitlines()[2:]] == ["| import", "| sql"]
