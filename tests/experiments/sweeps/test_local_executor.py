import json
import os
import subprocess
import sys

import psutil
import pytest

from tests.conftest import ROOT
from tests.loopback import wait_until

SITECUSTOMIZE = """
import os, sys, time
from importlib.machinery import PathFinder

HIDDEN_MODULES = "duckdb msgspec pydantic pandas scikit_posthocs gensim typer rich".split()
find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *args: None if name in HIDDEN_MODULES else find_spec(name, *args)

def inject_fault(event, arguments):
    if event == "open" and str(arguments[0]).endswith("folds/02/test.parquet"):
        open(os.environ["FAULT_MARKER_FILE"], "w").close()
        os._exit(9) if os.environ["FAULT"] == "crash" else time.sleep(60)

sys.addaudithook(inject_fault)
"""
"""Hides the libraries that a sweep must not need, and hangs or crashes on reading the second fold."""
SWEEP_SCRIPT = """
import json, sys, bugmill
from bugmill.evaluation.comparison import plots

plots.MOST_MODELS = 0
result = bugmill.sweep({"snapshots": sys.argv[1], "models": "recent"}, sys.argv[2], jobs=2)
print(json.dumps([result.ran + result.reused, [[failure.cell, failure.error] for failure in result.failed]]))
"""


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_workers_exit_with_a_killed_sweep_and_a_crash_fails_only_its_trial(snapshots, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    marker_file = tmp_path / "fault-injected"
    python_path = os.pathsep.join([str(tmp_path), str(ROOT / "src")])
    environment = os.environ | {"PYTHONPATH": python_path, "FAULT_MARKER_FILE": str(marker_file)}
    command = [sys.executable, "-c", SWEEP_SCRIPT, snapshots / "folded", tmp_path / "out"]
    with psutil.Popen(command, env=environment | {"FAULT": "hang"}) as process:
        wait_until(marker_file.exists, process)
        workers = process.children()
        process.kill()
    assert workers
    wait_until(lambda: not any(map(is_running, workers)), seconds=30)

    resumed = subprocess.run(command, env=environment | {"FAULT": "crash"}, capture_output=True, text=True)
    assert resumed.returncode == 0, resumed.stderr
    finished_count, [(label, error)] = json.loads(resumed.stdout)
    assert (finished_count, label) == (2, "recent on folded, fold 2, seed 0")
    assert "process died" in error
