"""Building and repairing a run's snapshots."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bugmill.common.filesystem import read_format_version, write_private_file
from bugmill.common.temporary import create_temporary_directory
from bugmill.datasets.builder import write_history
from bugmill.datasets.publishing import build_snapshot, install_snapshot
from bugmill.datasets.recipe import load_recipe
from bugmill.datasets.workspace import open_workspace
from bugmill.deployment.plan import Plan
from bugmill.deployment.run_directory import HASH_LENGTH, RunDirectory, create_private_directory
from bugmill.deployment.tasks import RunTask
from bugmill.errors import FormatError, NotEnoughDataError, UsageError
from bugmill.snapshot import FORMAT_VERSION, MANIFEST_FILE, Snapshot


@dataclass(frozen=True)
class SnapshotBuild:
    """The outcome of building one task's snapshot."""

    snapshot: Snapshot | None
    """None if there are too few labels."""
    history: Snapshot | None
    """What a deployed model reads: `snapshot`, or else a snapshot of the reports without splits."""
    failure_reason: str = ""


def build_task_snapshot(run: RunDirectory, plan: Plan, task: RunTask) -> SnapshotBuild:
    """Build the snapshot of `task` from the run's warehouse. An unchanged one keeps its directory."""
    try:
        snapshot = _build_labeled_snapshot(run, plan, task)
    except NotEnoughDataError as error:
        history = _build_history_snapshot(run, plan, task) if task.policy else None
        return SnapshotBuild(None, history, str(error))
    return SnapshotBuild(snapshot, snapshot)


def _build_labeled_snapshot(run: RunDirectory, plan: Plan, task: RunTask) -> Snapshot:
    recipe = load_recipe(
        None,
        task.name,
        projects=plan.projects or None,
        split=plan.split,
        min_fixes=plan.min_fixes if task.uses_fixer_options else None,
        types=(plan.types or None) if task.uses_fixer_options else None,
        seed=plan.seed,
    )
    build_in = partial(build_snapshot, recipe, run.warehouse_path, name_by_content=True)
    create_private_directory(run.snapshots_path)
    try:
        return build_in(run.snapshots_path)
    except (FormatError, UsageError):
        # `build_snapshot` refuses a directory whose manifest is damaged. Any other error recurs here.
        with create_temporary_directory(run.snapshots_path) as staging_directory:
            return _store_snapshot(build_in(staging_directory), run.snapshots_path)


def _build_history_snapshot(run: RunDirectory, plan: Plan, task: RunTask) -> Snapshot | None:
    recipe = load_recipe(None, task.name, projects=plan.projects or None)
    with open_workspace(near=run.histories_path) as workspace:
        staged_path = workspace.directory / "history"
        staged_path.mkdir()
        try:
            write_history(workspace, run.warehouse_path, recipe, staged_path)
        except NotEnoughDataError:
            return None
        create_private_directory(run.histories_path)
        return _store_snapshot(Snapshot.open(staged_path), run.histories_path)


def _store_snapshot(staged: Snapshot, parent: Path) -> Snapshot:
    """Move `staged` to `parent/TASK-HASH`, or repair the copy that is there, and return the stored one."""
    target = parent / f"{staged.task}-{staged.hash[:HASH_LENGTH]}"
    if target.is_dir() and _is_manifest_damaged(target):
        write_private_file(target / MANIFEST_FILE, (staged.path / MANIFEST_FILE).read_bytes())
    install_snapshot(staged.path, target, staged.hash)
    return Snapshot.open(target)


def _is_manifest_damaged(snapshot_path: Path) -> bool:
    try:
        Snapshot.open(snapshot_path)
    except FormatError:
        return read_format_version(snapshot_path / MANIFEST_FILE) <= FORMAT_VERSION
    return False
