"""Missing and damaged files in a run."""

import json
import os
import re
import shutil
from dataclasses import replace

import pytest

import bugmill
from bugmill.deployment.manifest import DeploymentManifest
from tests.deployment import runs

pytestmark = pytest.mark.slow

QUERY = {"summary": "Socket handshake times out in proxy"}
DERIVED_FILE_PATTERNS = [
    "results/triage-*/*/predictions.parquet",
    "results/*/*/metrics.json",
    "models/*/*/model.json",
    "models/*/*/weights.npz",
    "snapshots/*/manifest.json",
    "snapshots/*/reports.parquet",
    "current.json",
]


def truncate_file(file):
    os.truncate(file, file.stat().st_size // 2)


def update_json(file, **members):
    """Set `members` in the JSON `file`, and return its new text."""
    content = json.dumps(json.loads(file.read_text()) | members)
    file.write_text(content)
    return content


parametrize_damage = pytest.mark.parametrize("damage_file", [truncate_file, os.remove])


@pytest.fixture
def repeat_run(run_copy, report_rows):
    """Run again in `run_copy`, with no new reports."""
    return lambda **options: runs.run_on_rows(report_rows[: runs.RUN_REPORT_COUNT], run_copy, **options)


@parametrize_damage
@pytest.mark.parametrize(
    "patterns",
    [DERIVED_FILE_PATTERNS[start::4] for start in range(4)],
    ids=["predictions-manifest", "metrics-table", "model-current", "weights"],
)
def test_run_rebuilds_damaged_files_and_keeps_the_users_files(
    run_copy, finished_run, repeat_run, patterns, damage_file
):
    files = [file for pattern in patterns for file in run_copy.glob(pattern)]
    for file in files:
        damage_file(file)
        file.with_name("notes.txt").write_text("mine")
    assert repeat_run(link=runs.LINK).complete
    assert all(file.is_file() and file.with_name("notes.txt").read_text() == "mine" for file in files)
    assert DeploymentManifest.read(run_copy) == DeploymentManifest.read(finished_run)
    assert bugmill.suggest(run_copy, **QUERY) == bugmill.suggest(finished_run, **QUERY)


@pytest.mark.parametrize("baselines", [None, {"recent": {}}])
def test_run_rebuilds_a_result_with_malformed_baselines(run_copy, finished_run, repeat_run, baselines):
    [file] = run_copy.glob("results/triage-*/*/metrics.json")
    update_json(file, baselines=baselines)
    assert repeat_run().complete
    assert DeploymentManifest.read(run_copy) == DeploymentManifest.read(finished_run)


def test_run_retrains_a_damaged_deployed_model(run_copy, repeat_run):
    model = DeploymentManifest.read(run_copy).models["retrieval"].model
    (run_copy / model / "tables.json").write_text("")
    with pytest.raises(bugmill.FormatError, match="changed after training"):
        bugmill.Advisor(run_copy)
    assert repeat_run().in_use["retrieval"].model == model
    assert bugmill.suggest(run_copy, summary="Disk quota leaks").duplicates


@parametrize_damage
@pytest.mark.parametrize("pattern", [name for name in DERIVED_FILE_PATTERNS if "metrics" not in name])
def test_suggest_names_the_damaged_file(run_copy, pattern, damage_file):
    file = max(run_copy.glob(pattern))
    damage_file(file)
    is_marker_removed = damage_file is os.remove and file.name in ("model.json", "manifest.json")
    expected_path = file.parent if is_marker_removed else file
    with pytest.raises(bugmill.FormatError, match=f"{re.escape(str(expected_path))}.*`bugmill run`"):
        bugmill.suggest(run_copy, **QUERY)


@parametrize_damage
@pytest.mark.parametrize("name", ["model.json", "weights.npz", "manifest.json", "test.parquet"])
def test_evaluate_names_the_damaged_input(run_copy, tmp_path, name, damage_file):
    manifest = DeploymentManifest.read(run_copy)
    model_path = run_copy / manifest.models["triage"].model
    snapshot_path = run_copy / manifest.histories["triage"]
    [file] = [directory / name for directory in (model_path, snapshot_path) if (directory / name).exists()]
    damage_file(file)
    with pytest.raises(bugmill.FormatError, match=re.escape(str(file.parent))):
        bugmill.evaluate(model_path, snapshot_path, tmp_path / "result")


@pytest.mark.parametrize("name", ["metrics.json", "predictions.parquet"])
def test_compare_names_the_damaged_result(run_copy, tmp_path, name):
    [result_path] = run_copy.glob("results/triage-*/*")
    other_path = shutil.copytree(result_path, tmp_path / "other")
    update_json(other_path / "metrics.json", variant="other")
    truncate_file(result_path / name)
    with pytest.raises(bugmill.FormatError, match=re.escape(str(result_path / name))):
        bugmill.compare([result_path, other_path], tmp_path / "comparison")


def test_compare_names_a_removed_metrics_file(run_copy, tmp_path):
    [result_path] = run_copy.glob("results/triage-*/*")
    file = shutil.copytree(result_path, result_path.with_name("other")) / "metrics.json"
    file.unlink()
    with pytest.raises(bugmill.FormatError, match=re.escape(str(file))):
        bugmill.compare(result_path.parent, tmp_path / "comparison")


def test_run_warns_that_a_rebuilt_manifest_has_lost_the_link(run_copy, repeat_run):
    truncate_file(run_copy / "current.json")
    [warning] = repeat_run().warnings
    assert str(run_copy / "current.json") in warning and "--link" in warning


def test_run_rebuilds_the_result_of_a_deployed_model_of_an_older_snapshot(run_copy, report_rows):
    [file] = run_copy.glob("results/triage-*/*/predictions.parquet")
    expected = file.read_bytes()
    truncate_file(file)
    runs.run_on_rows(report_rows[:520], run_copy)
    assert file.read_bytes() == expected


def test_run_replaces_a_deployed_model_that_cannot_be_rebuilt(run_copy, repeat_run):
    manifest = DeploymentManifest.read(run_copy)
    missing = replace(manifest.models["triage"], model="models/triage-000000000000/ranker")
    replace(manifest, models=manifest.models | {"triage": missing}).write(run_copy)
    result = repeat_run()
    assert result.in_use["triage"].model == manifest.models["triage"].model
    assert missing.model in result.warnings[0]


@pytest.mark.parametrize("pattern", ["snapshots/triage-*/manifest.json", "results/triage-*/*/metrics.json"])
def test_run_rejects_and_keeps_a_file_of_a_newer_format(run_copy, repeat_run, pattern):
    [file] = run_copy.glob(pattern)
    content = update_json(file, format_version=99)
    with pytest.raises(bugmill.FormatError, match=f"{re.escape(str(file.parent))}.*upgrade bugmill"):
        repeat_run()
    assert file.read_text() == content


def test_run_keeps_a_model_of_a_newer_format_beside_its_replacement(run_copy, repeat_run):
    [file] = run_copy.glob("models/triage-*/*/model.json")
    content = '{"format_version": 99}'
    file.write_text(content)
    assert repeat_run().in_use["triage"].model.endswith(f"-v{bugmill.__version__}")
    assert file.read_text() == content


def test_run_names_a_removed_warehouse(run_copy, repeat_run):
    file = run_copy / "warehouse/warehouse.duckdb"
    file.unlink()
    with pytest.raises(bugmill.UsageError, match=re.escape(str(file))):
        repeat_run()
