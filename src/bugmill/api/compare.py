"""`bugmill.compare`."""

from pathlib import Path

from bugmill.common.filesystem import Paths, to_path_list
from bugmill.evaluation.comparison.writer import ComparisonResult, compare_results


def compare(results: Paths, out: str | Path) -> ComparisonResult:
    """Average results over folds and seeds, test their differences, and save tables and plots.

    Args:
        results: One path or several. Each is a directory that `evaluate` wrote, or a directory with results
            at any depth below it, such as a sweep's.
        out: The output directory. It must be new, empty or an earlier comparison.

    Returns:
        The means, the significance tests, the tables and the names of the plots.

    Raises:
        UsageError: A path has no result, the results are of several tasks, no two models were evaluated on
            the same test rows, or `out` contains other files.
        FormatError: A result is incomplete or damaged, or a newer release wrote it.
    """
    return compare_results([Path(path) for path in to_path_list(results)], Path(out))
