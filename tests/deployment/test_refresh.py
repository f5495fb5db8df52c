import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import bugmill
from bugmill.deployment import promotion
from bugmill.deployment.manifest import DeploymentManifest
from bugmill.deployment.tasks import RUN_TASKS
from bugmill.models.rows import read_triage_rows
from bugmill.snapshot import Snapshot
from tests.deployment import runs

pytestmark = pytest.mark.slow

SERVED_TASKS = ("triage", "retrieval")


class RecordedRefresh(NamedTuple):
    run_path: Path
    files_before: dict[Path, bytes]
    interrupted_copies: list[Path]
    """The run directory as a kill before each rename would have left it."""


def read_output_files(run_path):
    paths = (path for name in ("snapshots", "models", "results") for path in (run_path / name).rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


def read_history_keys(run_path, task):
    history = Snapshot.open(run_path / DeploymentManifest.read(run_path).histories[task])
    return set(history.read("reports", ["key"])["key"].to_pylist())


def read_triage_keys(snapshot, *splits):
    return {report.key for split in splits for report in read_triage_rows(snapshot, split)[0]}


def list_relative_paths(directory):
    return {path.relative_to(directory) for path in directory.rglob("*")}


@pytest.fixture(scope="module")
def refresh(finished_run, report_rows, tmp_path_factory):
    """A copy of `finished_run`, refreshed with all `report_rows`."""
    parent = tmp_path_factory.mktemp("refreshed")
    run_path = shutil.copytree(finished_run, parent / "run")
    recorded = RecordedRefresh(run_path, read_output_files(run_path), [])

    def wrap_rename(rename):
        def copy_and_rename(path, target):
            copy_path = parent / f"interrupted{len(recorded.interrupted_copies)}"
            recorded.interrupted_copies.append(shutil.copytree(run_path, copy_path))
            return rename(path, target)

        return copy_and_rename

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(Path, name, wrap_rename(getattr(Path, name)))
        runs.run_on_rows(report_rows, run_path)
    return recorded


def test_refresh_keeps_existing_files_and_deploys_the_better_model(refresh, finished_run, report_rows):
    assert refresh.files_before.items() < read_output_files(refresh.run_path).items()
    previous, manifest = DeploymentManifest.read(finished_run), DeploymentManifest.read(refresh.run_path)
    assert manifest.links == {"*": runs.LINK}
    for task in SERVED_TASKS:
        deployed, previous_model = manifest.models[task], previous.models[task].model
        assert deployed.reports and deployed.candidate != previous_model
        is_promoted = deployed.candidate_mrr >= deployed.earlier_mrr
        assert deployed.model == (deployed.candidate if is_promoted else previous_model)
        assert report_rows[-1]["key"] in read_history_keys(refresh.run_path, task)


@pytest.mark.parametrize(("candidate_mrr", "is_promoted"), [(0.49, False), (0.5, True), (0.51, True)])
def test_refresh_compares_on_equal_queries_and_always_updates_the_history(
    refresh, finished_run, report_rows, tmp_path, monkeypatch, candidate_mrr, is_promoted
):
    run_path = shutil.copytree(refresh.run_path, tmp_path / "run")
    previous, queries_by_task = DeploymentManifest.read(finished_run), {}
    previous.write(run_path)

    def get_mrr(model_path, history, queries, policy):
        queries_by_task.setdefault(history.task, []).append(queries)
        return 0.5 if model_path == run_path / previous.models[history.task].model else candidate_mrr

    monkeypatch.setattr(promotion, "_compute_mrr", get_mrr)
    result = runs.run_on_rows(report_rows, run_path)
    assert result.complete
    assert queries_by_task.keys() == set(SERVED_TASKS)
    for task, (deployed_queries, candidate_queries) in queries_by_task.items():
        assert deployed_queries == candidate_queries
        assert (result.in_use[task].model != previous.models[task].model) == is_promoted
        assert report_rows[-1]["key"] in read_history_keys(run_path, task)


def test_comparison_excludes_the_training_reports_of_the_deployed_model(refresh, finished_run):
    manifest = DeploymentManifest.read(refresh.run_path)
    old_snapshot = Snapshot.open(refresh.run_path / DeploymentManifest.read(finished_run).histories["triage"])
    new_snapshot = Snapshot.open(refresh.run_path / manifest.histories["triage"])
    training_keys = read_triage_keys(new_snapshot, "train", "valid")
    test_keys = read_triage_keys(old_snapshot, "test")
    model_path = refresh.run_path / manifest.models["triage"].candidate
    queries = promotion._select_unseen_queries(model_path, old_snapshot, RUN_TASKS["triage"].policy)
    query_keys = {query.report.key for query in queries}
    assert test_keys & training_keys and query_keys
    assert query_keys <= test_keys - training_keys


def test_kill_at_any_step_leaves_complete_models_deployed(refresh):
    assert len(refresh.interrupted_copies) >= 9
    for run_path in refresh.interrupted_copies:
        manifest = DeploymentManifest.read(run_path)
        for task in SERVED_TASKS:
            assert bugmill.load_model(run_path / manifest.models[task].model).info["task"] == task
            assert read_history_keys(run_path, task)


@pytest.mark.parametrize("step", [4, -2])
def test_next_run_finishes_a_killed_refresh(refresh, report_rows, step):
    run_path = refresh.interrupted_copies[step]
    runs.run_on_rows(report_rows, run_path)
    assert DeploymentManifest.read(run_path) == DeploymentManifest.read(refresh.run_path)
    assert list_relative_paths(run_path) == list_relative_paths(refresh.run_path)


def test_refresh_recreates_a_default_weights_model_of_0_3_0_on_the_new_history(report_rows, tmp_path):
    run_path = tmp_path / "run"
    previous = runs.run_on_rows(report_rows[:12], run_path).in_use["retrieval"]
    stored = json.loads((run_path / "current.json").read_text())
    assert stored["models"]["retrieval"].pop("has_default_weights")
    stored["models"]["retrieval"]["reason"] = (
        "It has default weights and rough probabilities, because too few duplicates are known."
    )
    (run_path / "current.json").write_text(json.dumps(stored))
    deployed = runs.run_on_rows(report_rows[:14], run_path).in_use["retrieval"]
    assert deployed.has_default_weights and deployed.model != previous.model


def test_refresh_removes_the_names_that_release_0_3_0_stored(run_copy, report_rows):
    file = run_copy / "current.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"names": {"dev99": "Developer, Hidden"}}))
    assert len(bugmill.suggest(run_copy, summary="Socket handshake times out in proxy").duplicates) == 5
    runs.run_on_rows(report_rows[: runs.RUN_REPORT_COUNT], run_copy)
    assert "dev99" not in file.read_text()
