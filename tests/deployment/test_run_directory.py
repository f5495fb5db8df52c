"""The layout, lock and file modes of a run directory."""

import stat
from pathlib import Path

import pytest
from filelock import FileLock

import bugmill
from bugmill.common.locking import acquire_output_directory
from bugmill.deployment.run_directory import RunDirectory
from tests.deployment import runs


def list_shared_paths(directory):
    """Return the paths in `directory`, itself included, that the group or others can access."""
    paths = [directory, *directory.rglob("*")]
    return {path for path in paths if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)}


def test_model_paths_map_to_their_snapshots_and_results():
    run = RunDirectory("run")
    model_path = run.get_model_path(Path("run/snapshots/triage-1"), "ranker")
    assert run.get_relative_path(model_path) == "models/triage-1/ranker"
    assert run.get_snapshot_path(model_path) == Path("run/snapshots/triage-1")
    assert run.get_result_path(model_path) == Path("run/results/triage-1/ranker")


def test_run_rejects_a_locked_or_foreign_directory(tmp_path):
    table_file = runs.write_minimal_table(tmp_path / "bugs", 3)
    with FileLock(tmp_path / ".run.lock"), pytest.raises(bugmill.BugmillError, match="Another run"):
        bugmill.run(table_file, tmp_path)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(bugmill.UsageError, match="not a run's"):
        bugmill.run(table_file, tmp_path)


@pytest.mark.slow
@pytest.mark.usefixtures("permissive_umask")
def test_new_run_is_private_to_its_owner(report_rows, tmp_path):
    runs.run_on_rows(report_rows[:12], tmp_path / "run")
    assert list((tmp_path / "run").glob("models/*/*/model.json"))
    assert list_shared_paths(tmp_path / "run") == set()


@pytest.mark.slow
@pytest.mark.parametrize("has_user_file", [False, True])
def test_shared_run_becomes_private_except_for_the_users_files(run_copy, report_rows, has_user_file):
    user_paths = {run_copy, run_copy / "run.log"} if has_user_file else set()
    if has_user_file:
        (run_copy / "run.log").touch()
    for path in (run_copy, *run_copy.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    runs.run_on_rows(report_rows[: runs.RUN_REPORT_COUNT], run_copy)
    assert list_shared_paths(run_copy) == user_paths


@pytest.mark.usefixtures("permissive_umask")
def test_acquired_output_directory_is_private_to_its_owner(tmp_path):
    with acquire_output_directory(tmp_path / "sweep", "sweep", ["cells"]):
        assert list_shared_paths(tmp_path / "sweep") == set()
        (tmp_path / "sweep/cells").mkdir()
        (tmp_path / "sweep/cells/cell.json").touch()
    assert list_shared_paths(tmp_path / "sweep") == set()


@pytest.mark.slow
@pytest.mark.usefixtures("permissive_umask")
def test_every_output_but_an_export_is_private_to_its_owner(finished_run, tmp_path):
    snapshot = bugmill.build("triage", finished_run / "warehouse", tmp_path / "snapshot").path
    model = bugmill.train(snapshot, tmp_path / "model", model="recent").path
    result = bugmill.evaluate(model, snapshot, tmp_path / "result").path
    vectors = bugmill.vectors(snapshot, tmp_path / "vectors.npz", embedding="random").path
    assert [list_shared_paths(path) for path in (snapshot, model, result, vectors)] == [set()] * 4
    export = bugmill.export(snapshot, tmp_path / "export", keep_names=True).path
    assert list_shared_paths(export) == {export, *export.rglob("*")}
