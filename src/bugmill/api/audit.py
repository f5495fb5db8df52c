"""`bugmill.audit`."""

from pathlib import Path

from bugmill.datasets.audit.results import AuditResult
from bugmill.datasets.audit.runner import audit_snapshot
from bugmill.snapshot import Snapshot


def audit(snapshot: str | Path, *, fold: int | None = None) -> AuditResult:
    """Check a snapshot for leakage and false labels, and score the baselines that read no text.

    Args:
        snapshot: The snapshot's directory or `s3://` address.
        fold: The fold to audit, counted from 1. Default: the first, if there are folds.

    Returns:
        Every check's result in `findings`, those that invalidate the dataset in `faults`, and the
        baselines' test scores in `shortcuts`.

    Raises:
        FormatError: `snapshot` is not a snapshot, or one of its files was changed.
        UsageError: The snapshot has no fold `fold`.
    """
    return audit_snapshot(Snapshot.open(snapshot, fold))
