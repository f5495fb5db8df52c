"""`bugmill.demo`."""

from pathlib import Path

from bugmill.deployment.pipeline import RunResult, execute_demo
from bugmill.deployment.plan import Plan
from bugmill.deployment.run_directory import RunDirectory
from bugmill.embeddings.sentence_encoder import NO_ENCODER


def demo(out: str | Path = "demo", *, device: str | None = None) -> RunResult:
    """Do what `run` does on 1,000 generated reports, offline and without a sentence encoder.

    Args:
        out: The run directory.
        device: `cpu`, `cuda` or `cuda:N`. Default: CUDA if it is available.

    Returns:
        The same kind of result as `run`.

    Raises:
        UsageError: `device` is invalid, or `out` holds other files or real reports.
        BugmillError: Another run holds the lock on `out`, or a library is missing.
    """
    return execute_demo(RunDirectory(out), Plan(device=device, encoder=NO_ENCODER))
