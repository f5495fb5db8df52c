"""The warehouse, snapshots and models of every release must open whole in every later one."""

import json
from contextlib import closing

import duckdb
import numpy as np
import pytest

import bugmill
from bugmill import snapshot
from bugmill.deployment import manifest
from bugmill.embeddings import word_vectors
from bugmill.evaluation import results
from bugmill.evaluation.comparison import writer
from bugmill.models import serialization
from bugmill.warehouse import database
from tests.stored import observations
from tests.stored.conftest import ARCHIVE_PATHS, unpack_archive

pytestmark = pytest.mark.slow

JSON_FORMAT_VERSIONS = {
    "models/triage/cnn/model.json": serialization.FORMAT_VERSION,
    "triage/manifest.json": snapshot.FORMAT_VERSION,
    "results/svm/metrics.json": results.FORMAT_VERSION,
    "comparison/comparison.json": writer.FORMAT_VERSION,
    "run/current.json": manifest.FORMAT_VERSION,
}


def test_every_table_is_as_it_was_stored(stored):
    tables = observations.read_tables(stored.directory)
    for name, (columns, expected_hash) in stored.expected["tables"].items():
        assert observations.hash_rows(tables[name].to_pylist(), columns) == expected_hash, name


def test_every_model_predicts_what_it_did_and_can_be_evaluated(stored, tmp_path):
    assert len(stored.expected["models"]) >= 6
    for name, expected_scores in stored.expected["models"].items():
        model_path, snapshot_path = stored.directory / "models" / name, stored.directory / name.split("/")[0]
        scores = observations.predict_scores(model_path, snapshot_path)
        assert scores == [pytest.approx(each, abs=1e-4) for each in expected_scores], name
        assert bugmill.evaluate(model_path, snapshot_path, tmp_path / name).rows


def test_the_warehouse_can_be_parsed_again_and_cut_into_the_same_split(stored, tmp_path):
    bugmill.reparse(stored.directory / "warehouse")
    rebuilt = bugmill.build("triage", stored.directory / "warehouse", tmp_path / "triage")
    assert rebuilt.read("test").equals(snapshot.Snapshot.open(stored.directory / "triage").read("test"))


def read_warehouse_version(directory):
    """`Warehouse` would migrate the file before it reads anything."""
    with closing(duckdb.connect(directory / database.FILE_NAME, read_only=True)) as connection:
        [(version,)] = connection.execute("SELECT value FROM meta WHERE name = 'format_version'").fetchall()
    return int(version)


def read_vectors_version(path):
    with np.load(path) as arrays:
        return json.loads(arrays["header"].tobytes())["format_version"]


def test_the_current_formats_have_an_archive(tmp_path):
    directory = unpack_archive(ARCHIVE_PATHS[-1], tmp_path).directory
    for name, expected_version in JSON_FORMAT_VERSIONS.items():
        assert json.loads((directory / name).read_text())["format_version"] == expected_version, name
    assert read_vectors_version(directory / "vectors.npz") == word_vectors.FORMAT_VERSION
    assert read_warehouse_version(directory / "warehouse") == database.FORMAT_VERSION
