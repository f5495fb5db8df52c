import os
from unittest import mock

import pytest

import bugmill
from bugmill.crawler.http import retries
from tests.crawler.helpers import UNLIMITED_RATE


@pytest.fixture(autouse=True)
def shorten_backoff_and_clear_credentials(monkeypatch):
    monkeypatch.setattr(retries, "INITIAL_BACKOFF_SECONDS", 0.0005)
    with mock.patch.dict(os.environ):
        for name in [name for name in os.environ if name.startswith("BUGMILL_") and "TEST" not in name]:
            del os.environ[name]
        yield


@pytest.fixture
def warehouse(tmp_path):
    return tmp_path / "warehouse"


@pytest.fixture
def harvest(warehouse):
    """Return a function that harvests a mock tracker into `warehouse`, ignoring rate limit and robots.txt."""

    def harvest_tracker(tracker, page_path="", **options):
        defaults = {"warehouse": warehouse, "rate": UNLIMITED_RATE, "ignore_robots": True}
        return bugmill.harvest(tracker.url + page_path, **defaults | options)

    return harvest_tracker
