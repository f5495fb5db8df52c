"""Suggestions show only the reports and people that the warehouse confirms as public."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from time import monotonic

import duckdb
import pytest

import bugmill
from bugmill.serving import visibility
from bugmill.warehouse import Warehouse, database
from tests.deployment import runs

pytestmark = pytest.mark.slow

QUERY = {"summary": "Socket handshake times out in proxy", "components": ["Network"]}


@pytest.fixture
def lock_timeouts(monkeypatch):
    """The timeout of each attempt to read a warehouse."""
    timeouts, open_reader = [], Warehouse.open_reader

    def record_timeout(warehouse, timeout_seconds=None):
        timeouts.append(timeout_seconds)
        return open_reader(warehouse, timeout_seconds)

    monkeypatch.setattr(Warehouse, "open_reader", record_timeout)
    return timeouts


def get_duplicate_keys(advisor):
    return [duplicate.key for duplicate in advisor.suggest(QUERY).duplicates]


def test_locked_warehouse_fails_closed_and_recovers(run_copy, monkeypatch):
    advisor = bugmill.Advisor(run_copy)
    key = get_duplicate_keys(advisor)[0]
    with monkeypatch.context() as patch, runs.restrict_and_lock(run_copy, key):
        patch.setattr(visibility, "LOCK_TIMEOUT_SECONDS", 0.05)
        for current_advisor in (advisor, bugmill.Advisor(run_copy)):
            for query in (QUERY, key):
                with pytest.raises(bugmill.BugmillError, match=r"warehouse\.duckdb.*in use by another"):
                    current_advisor.suggest(query)
    keys = get_duplicate_keys(advisor)
    assert len(keys) == 5 and key not in keys


@pytest.mark.parametrize("remaining_bytes", [None, 0, 5000], ids=["removed", "empty", "truncated"])
def test_unreadable_warehouse_fails_closed_and_recovers(run_copy, remaining_bytes):
    advisor, file = bugmill.Advisor(run_copy), Warehouse(run_copy / "warehouse").file
    expected, content = advisor.suggest(QUERY), file.read_bytes()
    if remaining_bytes is None:
        file.unlink()
    else:
        file.write_bytes(content[:remaining_bytes])
    with pytest.raises(bugmill.BugmillError, match=f"No suggestions are given until {file}"):
        advisor.suggest(QUERY)
    file.write_bytes(content)
    assert advisor.suggest(QUERY) == expected


def test_request_waits_for_a_short_commit(run_copy, monkeypatch):
    monkeypatch.setattr(visibility, "LOCK_TIMEOUT_SECONDS", 60)
    advisor = bugmill.Advisor(run_copy)
    key = get_duplicate_keys(advisor)[0]
    with ExitStack() as writer:
        writer.enter_context(runs.restrict_and_lock(run_copy, key))
        # The writer finishes as soon as the reader has found the warehouse locked.
        monkeypatch.setattr(database, "_is_lock_error", lambda error: writer.close() or True)
        keys = get_duplicate_keys(advisor)
    assert len(keys) == 5 and key not in keys


def test_queued_requests_share_one_timeout_and_later_ones_do_not_wait(run_copy, monkeypatch, lock_timeouts):
    monkeypatch.setattr(visibility, "LOCK_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(visibility, "FAIL_FAST_SECONDS", 600)
    loader = visibility.PublicIndexLoader(Warehouse(run_copy / "warehouse"))
    with runs.restrict_and_lock(run_copy, "ALPHA-1"), ThreadPoolExecutor(8) as pool:
        requested_at = monotonic()
        futures = [pool.submit(loader.get_index, requested_at) for _ in range(20)]
        assert {type(future.exception()) for future in futures} == {visibility.WarehouseUnavailableError}
        assert pool.submit(loader.get_index, monotonic()).exception()
    assert lock_timeouts == [0.05, 0]


def test_unchanged_warehouse_is_not_read_again(run_copy, lock_timeouts):
    loader = visibility.PublicIndexLoader(warehouse := Warehouse(run_copy / "warehouse"))
    index = loader.get_index(monotonic())
    with duckdb.connect(warehouse.file, read_only=True):
        assert loader.get_index(monotonic()) is index
    assert lock_timeouts == [2]


def test_person_whose_reports_become_restricted_is_named_nowhere(run_copy, report_rows):
    advisor = bugmill.Advisor(run_copy)
    login = advisor.suggest(QUERY).fixers[0].person
    runs.set_display_name(run_copy, login, "Developer, Hidden")
    assert advisor.suggest(QUERY).fixers[0].name == "Developer, Hidden"
    rows = [
        row for row in report_rows[: runs.RUN_REPORT_COUNT] if login in (row["reporter"], row["assignee"])
    ]
    rows = [runs.restrict_row(row) for row in rows]
    runs.import_rows(rows, run_copy)

    suggestion = advisor.suggest(QUERY | {"reporter": "Developer, Hidden"}, top=50)
    assert len(suggestion.fixers) > 5 and login not in str(asdict(suggestion))
    assert "knows no person 'Developer, Hidden'" in suggestion.notes[0]
    runs.run_on_rows(rows, run_copy, report=True)
    for file in (run_copy / "current.json", run_copy / "report.html"):
        assert login not in file.read_text() and "Developer, Hidden" not in file.read_text()
