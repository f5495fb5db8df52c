"""Fixtures for a small triage snapshot and an SVM that is trained on it."""

import pytest

import bugmill
from tests.models import snapshots

REPORTS = snapshots.make_reports(100)


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    return snapshots.write_snapshot(tmp_path_factory.mktemp("snapshot"), "triage", REPORTS)


@pytest.fixture(scope="module")
def model_path(snapshot, tmp_path_factory):
    return bugmill.train(snapshot, tmp_path_factory.mktemp("model"), model="svm").path
