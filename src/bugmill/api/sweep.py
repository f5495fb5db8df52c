"""`bugmill.sweep`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bugmill.experiments.sweeps.executors import open_executor
from bugmill.experiments.sweeps.expansion import expand_grid
from bugmill.experiments.sweeps.grid import read_grid
from bugmill.experiments.sweeps.runner import SweepResult, run_sweep


def sweep(
    grid: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    jobs: int | None = None,
    device: str | None = None,
    keep_models: bool = False,
    cluster: str | None = None,
) -> SweepResult:
    """Train and evaluate every cell of a grid, and compare the results.

    A cell is one model, with its options and seed, on one fold of a snapshot. Cells that `out` already has
    are not run again. A failed cell raises nothing: it is listed in the result, and the next call retries it.

    Args:
        grid: The path of a TOML file, or a dictionary with the same content.
        out: The output directory. It must be new, empty or an earlier sweep's.
        jobs: The number of cells that run concurrently. The default is the number of cores, up to four, or as
            many as fit on the cluster.
        device: Where neural networks run: `cpu`, `cuda` or `cuda:N`. The default is CUDA if available.
        keep_models: Whether to keep the models that this call trains, in `out/models/<id>`.
        cluster: The `HOST:PORT` of a Ray head, or `auto`, to run the cells on that cluster.

    Returns:
        The numbers of cells that ran and were reused, the failed cells, and the comparison.

    Raises:
        UsageError: The grid or an argument is invalid, or `out` contains other files. No cell has run.
        BugmillError: Another sweep is using `out`, the cluster is unreachable, or a library is missing.
    """
    with open_executor(jobs, device, cluster) as executor:
        trials = expand_grid(read_grid(grid), executor.local_device).trials
        return run_sweep(trials, Path(out), executor, keep_models=keep_models)
