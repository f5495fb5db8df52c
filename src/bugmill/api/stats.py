"""`bugmill.stats`."""

from collections.abc import Sequence
from pathlib import Path

from bugmill.datasets.statistics import StatsResult, compute_statistics


def stats(warehouse: str | Path, *, projects: Sequence[str] | None = None) -> StatsResult:
    """Compute each project's date range, size, duplicates, time to resolve and fixes per developer.

    Args:
        warehouse: The warehouse's directory.
        projects: The projects to describe. Default: all.

    Returns:
        A list with a row for each project. Its `mapping` says how the tracker's names are classified.

    Raises:
        UsageError: The warehouse lacks one of `projects`.
    """
    return compute_statistics(Path(warehouse), projects or ())
