"""A release's run and harvests must open, give the same suggestions, and continue in every later release."""

import errno
from datetime import timedelta

import msgspec
import pytest

import bugmill
from bugmill.deployment.manifest import DeploymentManifest
from bugmill.records import Report
from tests.conftest import skip_or_fail
from tests.deployment.runs import patch_to_train_only_rankers
from tests.stored import archive, observations

pytestmark = pytest.mark.slow

TOLERANCE = 1e-4
ENCODER_TOLERANCE = 0.03
"""The sentence encoder runs in 8 bits, and its rounding depends on the processor."""
DEPTH = 10
"""Deeper than the recorded lists, because rounding may swap near ties at their ends."""


def assert_scores_match(actual, expected, tolerance):
    assert expected
    assert {name: actual.get(name) for name in expected} == pytest.approx(expected, abs=tolerance)


def assert_model_matches(model_path, snapshot_path, expected_scores, tolerance):
    scores = observations.predict_scores(model_path, snapshot_path, DEPTH)
    for actual, expected in zip(scores, expected_scores, strict=True):
        assert_scores_match(actual, expected, tolerance)


def read_tracker_reports(directory):
    return msgspec.json.decode((directory / "tracker-reports.json").read_bytes(), type=list[Report])


def restart_tracker(reports, dialect, port):
    """Start the tracker that the archive was harvested from, an hour later."""
    try:
        return archive.start_tracker(reports, dialect, port, archive.TRACKER_TIME + timedelta(hours=1))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return skip_or_fail(f"needs port {port}, which is in use")


def test_harvested_tables_and_cursors_are_as_they_were_stored(full_archive):
    tables = observations.read_harvested_tables(full_archive.directory)
    changed = [
        name
        for name, (columns, expected_hash) in full_archive.expected["harvested_tables"].items()
        if observations.hash_rows(tables[name].to_pylist(), columns) != expected_hash
    ]
    assert changed == []


@pytest.mark.parametrize("dialect", archive.DIALECT_PORTS)
def test_harvest_resumes_from_the_stored_cursors(full_archive, dialect):
    harvests, reports = full_archive.expected["harvests"], read_tracker_reports(full_archive.directory)
    report_count = harvests["report_count"]
    with restart_tracker(reports[:report_count], dialect, harvests["ports"][dialect]) as tracker:
        tracker.edit(tracker.ids[0], summary="Edited after the release")
        tracker.add(reports[report_count])
        result = bugmill.harvest(tracker.url, full_archive.directory / "harvested", rate=1000)
    assert (result.complete, result.reports, result.added, result.updated) == (True, report_count + 1, 1, 1)


def test_models_with_the_encoder_and_of_the_run_predict_what_they_did(full_archive, default_encoder):
    directory, expected = full_archive.directory, full_archive.expected
    assert len(expected["run"]["models"]) >= 2
    for name, expected_scores in expected["run"]["models"].items():
        model_path, snapshot_name = directory / "run/models" / name, name.split("/")[0]
        has_encoder = bugmill.load_model(model_path).info["settings"].get("encoder")
        tolerance = ENCODER_TOLERANCE if has_encoder else TOLERANCE
        snapshot_path = directory / "run/snapshots" / snapshot_name
        assert_model_matches(model_path, snapshot_path, expected_scores, tolerance)
    dense_scores = expected["encoder_models"]["retrieval/dense"]
    dense_path = directory / "encoder-models/dense"
    assert_model_matches(dense_path, directory / "retrieval", dense_scores, ENCODER_TOLERANCE)


def test_run_suggests_what_it_did(full_archive, default_encoder):
    advisor = bugmill.Advisor(full_archive.directory / "run")
    assert len(full_archive.expected["run"]["suggestions"]) == 4
    for query, expected in full_archive.expected["run"]["suggestions"]:
        actual = observations.suggest_probabilities(advisor, query, DEPTH)
        assert_scores_match(actual["fixers"], expected["fixers"], TOLERANCE)
        assert_scores_match(actual["components"], expected["components"], TOLERANCE)
        assert_scores_match(actual["duplicates"], expected["duplicates"], ENCODER_TOLERANCE)


def test_run_can_be_refreshed(full_archive, default_encoder):
    run, expected = full_archive.directory / "run", full_archive.expected["run"]
    reports, report_count = read_tracker_reports(full_archive.directory), expected["report_count"]
    stored_models = DeploymentManifest.read(run).models
    with (
        restart_tracker(reports[:report_count], "jira", expected["port"]) as tracker,
        patch_to_train_only_rankers(),
    ):
        for report in reports[report_count:]:
            tracker.add(report)
        result = bugmill.run(tracker.url, run)
    assert result.complete and result.harvested[0].added == len(reports) - report_count
    assert result.in_use.keys() == stored_models.keys() == {"triage", "retrieval"}
    for task, deployed in result.in_use.items():
        assert deployed.earlier_mrr is not None, "The stored model was not compared with the new one."
        assert (run / stored_models[task].model / "model.json").is_file()
    assert bugmill.suggest(run, key=reports[-1].key).summary == reports[-1].summary
