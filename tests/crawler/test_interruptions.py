"""Harvests that meet faults, signals, a full disk or a second writer."""

import re
import resource
import signal
import subprocess
import sys
import threading
import time

import pytest

from bugmill.crawler import session
from bugmill.errors import BugmillError
from tests.crawler import fault_injection
from tests.crawler.helpers import make_reports, query_rows, read_stored_reports
from tests.tracker import DIALECTS


def start_harvest_process(tracker, warehouse, **options):
    command = [sys.executable, "-m", "bugmill", "harvest", tracker.url, "-w", warehouse]
    return subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)


def block_searches_after(tracker, searches):
    """Return an event that all searches after the first `searches` wait for."""
    unblock = threading.Event()
    tracker.hook = lambda _: (
        sum(bool(request.body) for request in tracker.requests) > searches and unblock.wait(60)
    )
    return unblock


def wait_for_first_commit(warehouse):
    for _ in range(600):
        if (warehouse / "warehouse.duckdb").exists() and (
            count := len(query_rows(warehouse, "FROM reports"))
        ):
            return count
        time.sleep(0.1)
    raise AssertionError("nothing was committed")


@pytest.mark.parametrize("seed", range(len(DIALECTS)))
@pytest.mark.slow
def test_warehouse_equals_tracker_after_faults_edits_and_kills(seed):
    _, differences, events = fault_injection.run_scenario(seed)
    assert differences == []
    assert events["faults"]


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_interrupted_harvest_is_readable_and_resumes(serve, harvest, warehouse, stop_signal):
    tracker = serve(make_reports(100), "jira", max_page_size=10)
    unblock = block_searches_after(tracker, 4)
    with start_harvest_process(
        tracker, warehouse, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        assert 0 < wait_for_first_commit(warehouse) < 100
        process.send_signal(stop_signal)
        assert "Traceback" not in process.communicate(timeout=30)[1] and process.returncode
    unblock.set()
    stored_count = len(read_stored_reports(warehouse))
    fetches = query_rows(warehouse, "SELECT report_id, fetched_at FROM payloads")
    result = harvest(tracker)
    assert (result.added, result.updated, result.complete) == (100 - stored_count, 0, True)
    assert tracker.find_differences(read_stored_reports(warehouse)) == []
    request_bodies = " ".join(
        request.body.decode() for request in tracker.requests if b"id in" in request.body
    )
    assert not any(f",{row['report_id']}," in request_bodies for row in fetches) and "id in" in request_bodies


@pytest.mark.slow
def test_second_writer_is_rejected(serve, harvest, warehouse, monkeypatch):
    monkeypatch.setattr("bugmill.warehouse.database.WRITER_LOCK_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(session, "COMMIT_INTERVAL_SECONDS", 0.05)
    tracker = serve(make_reports(40), "jira", max_page_size=10)
    other_tracker = serve(make_reports(2), "jira")
    unblock = block_searches_after(tracker, 2)
    first = threading.Thread(target=harvest, args=[tracker])
    first.start()
    wait_for_first_commit(warehouse)
    with pytest.raises(BugmillError, match="Another harvest"):
        harvest(other_tracker)
    unblock.set()
    first.join()
    assert tracker.find_differences(read_stored_reports(warehouse)) == []


@pytest.mark.slow
def test_full_disk_loses_no_report(serve, harvest, warehouse):
    """A file size limit simulates a full disk."""
    tracker = serve(make_reports(600), "jira")
    harvest(tracker, projects=["ALPHA"], until="2015-06-01")
    stored_count, limit = len(read_stored_reports(warehouse)), 100_000
    with start_harvest_process(
        tracker, warehouse, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    ) as process:
        error_output = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and re.search("free (disk|space)", error_output)
    assert "Traceback" not in error_output
    assert len(read_stored_reports(warehouse)) >= stored_count > 0
    assert harvest(tracker).complete
    assert tracker.find_differences(read_stored_reports(warehouse)) == []
