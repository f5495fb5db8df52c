import json
from dataclasses import replace
from datetime import date

import pytest

import bugmill
from bugmill.deployment.manifest import (
    DeployedModel,
    DeploymentManifest,
    ModelScores,
    ProjectStatistics,
    TaskSummary,
)
from tests.deployment import runs

MANIFEST = DeploymentManifest(
    selected_projects=["APP"],
    histories={"triage": "snapshots/triage-1"},
    models={"triage": DeployedModel("models/old", "models/new", "Kept.", 7, 0.25, 0.5)},
    missing={"retrieval": "No dates."},
    warnings=["Incomplete."],
    projects=[ProjectStatistics("import", "APP", 9, date(2024, 1, 2), date(2024, 3, 4), 5, 2, 1)],
    results=[
        TaskSummary(
            "triage",
            "Triage",
            "Who?",
            {"mrr": "MRR"},
            [ModelScores("ranker", "Default.", {"mrr": 0.5}, {"mrr": None})],
            ["A note."],
            {"cnn": "Too few."},
        )
    ],
    links={"*": runs.LINK},
)
STORED_MANIFEST = {
    "format_version": 1,
    "updated_at": None,
    "scope": ["APP"],
    "histories": {"triage": "snapshots/triage-1"},
    "models": {
        "triage": {
            "model": "models/old",
            "candidate": "models/new",
            "reason": "Kept.",
            "reports": 7,
            "candidate_mrr": 0.25,
            "earlier_mrr": 0.5,
            "has_default_weights": False,
        }
    },
    "missing": {"retrieval": "No dates."},
    "warnings": ["Incomplete."],
    "projects": [
        {
            "source": "import",
            "project": "APP",
            "reports": 9,
            "first": "2024-01-02",
            "last": "2024-03-04",
            "fixed": 5,
            "duplicates": 2,
            "with_history": 1,
        }
    ],
    "results": [
        {
            "task": "triage",
            "title": "Triage",
            "question": "Who?",
            "headings": {"mrr": "MRR"},
            "scores": [
                {"model": "ranker", "about": "Default.", "metrics": {"mrr": 0.5}, "others": {"mrr": None}}
            ],
            "notes": ["A note."],
            "missing": {"cnn": "Too few."},
        }
    ],
    "links": {"*": runs.LINK},
}
REASON_OF_0_3_0 = "It has default weights and rough probabilities, because too few duplicates are known."


def store_json(run_path, **members):
    (run_path / "current.json").write_text(json.dumps(STORED_MANIFEST | members))


def test_write_uses_the_pinned_keys(tmp_path):
    MANIFEST.write(tmp_path)
    stored = json.loads((tmp_path / "current.json").read_text())
    assert stored["updated_at"].endswith("Z")
    assert stored | {"updated_at": None} == STORED_MANIFEST
    assert DeploymentManifest.read(tmp_path) == MANIFEST


def test_write_replaces_the_file_only_if_the_content_changes(tmp_path):
    file = tmp_path / "current.json"
    MANIFEST.write(tmp_path)
    inode = file.stat().st_ino
    MANIFEST.write(tmp_path)
    assert file.stat().st_ino == inode
    replace(MANIFEST, warnings=[]).write(tmp_path)
    assert DeploymentManifest.read(tmp_path).warnings == []


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"reason": REASON_OF_0_3_0}, True),
        ({"reason": "It was in use already."}, False),
        ({"reason": REASON_OF_0_3_0, "has_default_weights": False}, False),
        ({"reason": "Any text.", "has_default_weights": True}, True),
    ],
)
def test_read_derives_default_weights_from_the_reason_only_in_files_of_0_3_0(tmp_path, members, expected):
    store_json(tmp_path, models={"retrieval": {"model": "a", "candidate": "a", **members}})
    assert DeploymentManifest.read(tmp_path).models["retrieval"].has_default_weights is expected


@pytest.mark.parametrize("content", [b"", b"{", b'{\n  "format_version": 1,\n  "upd', bytes(100)])
def test_find_treats_a_truncated_file_as_missing(tmp_path, content):
    (tmp_path / "current.json").write_bytes(content)
    assert DeploymentManifest.find_in_run(tmp_path) is None


@pytest.mark.parametrize(
    "members",
    [{"models": []}, {"models": {"triage": 1}}, {"projects": [1]}, {"results": [{}]}, {"scope": "APP"}],
)
def test_read_reports_values_of_the_wrong_type_as_damage(tmp_path, members):
    store_json(tmp_path, **members)
    with pytest.raises(bugmill.FormatError, match=r"current\.json is damaged.*`bugmill run`"):
        DeploymentManifest.read(tmp_path)


@pytest.mark.slow
def test_run_rejects_a_newer_or_foreign_manifest_before_importing(run_copy, report_rows):
    for content, message in (
        (json.dumps({"format_version": 2}), "upgrade"),
        ('{"format_version": 2, "mod', "upgrade"),
        ('{"mine": 1}', "not a run's"),
    ):
        (run_copy / "current.json").write_text(content)
        with pytest.raises(bugmill.FormatError, match=message):
            runs.run_on_rows(report_rows, run_copy)
    assert bugmill.sql("SELECT key FROM reports", run_copy / "warehouse").num_rows == runs.RUN_REPORT_COUNT
