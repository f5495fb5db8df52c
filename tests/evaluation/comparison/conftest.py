import pytest

from bugmill.evaluation.comparison import plots


@pytest.fixture
def no_plots(monkeypatch):
    """Disable plots, which take most of the time of a small comparison."""
    monkeypatch.setattr(plots, "MAX_PLOTTED_VARIANTS", 0)
