import json

import pytest

from tests.crawler.helpers import make_reports
from tests.tracker import Response


@pytest.mark.slow
def test_command_prints_summary_and_exits_1_if_incomplete(serve, cli, tmp_path):
    warehouse = tmp_path / "warehouse"
    tracker = serve(make_reports(5), "bugzilla")
    tracker.hook = lambda request: (
        request.get_param("id") and tracker.hide_report("2") and setattr(tracker, "hook", None)
    )
    completed = cli("harvest", tracker.url, "-w", warehouse)
    assert completed.returncode == 0
    assert "4 reports, 4 new, 0 updated, 1 hidden, 0 failed" in completed.stdout

    tracker.edit("3", summary="Reworded")
    tracker.hook = lambda request: request.path.endswith("/history") and Response.from_json({"bugs": []})
    completed = cli("harvest", tracker.url, "-w", warehouse, "--json")
    assert completed.returncode == 1
    assert [failure["report"] for failure in json.loads(completed.stdout)["failed"]] == ["3"]

    listed = cli("harvest", tracker.url, "--list-projects", "--json")
    assert [project["key"] for project in json.loads(listed.stdout)] == ["ALPHA", "BETA"]
