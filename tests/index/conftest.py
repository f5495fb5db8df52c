import pytest

from bugmill.index import segments


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    """Make a few documents span several segments."""
    monkeypatch.setattr(segments, "MAX_SEGMENT_ROWS", 12)
