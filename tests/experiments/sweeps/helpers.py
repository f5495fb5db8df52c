"""Helpers for the tests of sweeps."""

from bugmill.experiments.sweeps.expansion import expand_grid
from bugmill.experiments.sweeps.grid import read_grid
from tests.models.snapshots import make_reports, split_reports, write_snapshot


def write_folded_snapshot(path, report_count=60):
    """Write a triage snapshot with three folds."""
    reports = make_reports(report_count)
    write_snapshot(path, "triage", reports, folds=[split_reports(reports[:size]) for size in (40, 50, 60)])


def list_trials(grid):
    return expand_grid(read_grid(grid)).trials
