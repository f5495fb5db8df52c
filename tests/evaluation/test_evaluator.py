import json
import subprocess
import sys

import pytest

import bugmill
from tests.models.snapshots import make_reports, write_snapshot

SCRIPT = """
import sys
sys.modules.update(duckdb=None, msgspec=None, pydantic=None)
import bugmill
bugmill.evaluate(*sys.argv[1:])
"""


@pytest.mark.slow
def test_evaluate_needs_no_duckdb_msgspec_or_pydantic(tmp_path):
    model, snapshot, result = (tmp_path / name for name in ("model", "snapshot", "result"))
    write_snapshot(snapshot, "triage", make_reports(60))
    bugmill.train(snapshot, model, model="recent")
    subprocess.run([sys.executable, "-c", SCRIPT, model, snapshot, result], check=True)
    stored = json.loads((result / "metrics.json").read_text())
    assert (stored["rows"], stored["missing_baselines"]) == (12, {})
