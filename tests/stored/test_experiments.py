"""A release's results, comparison, sweep and word vectors must remain usable in every later release."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import bugmill
from bugmill.embeddings.word_vectors import WordVectors
from tests.stored import archive

pytestmark = pytest.mark.slow


def flatten_json(value, path=""):
    """Return the scalars of a JSON value by their paths."""
    if not isinstance(value, dict | list):
        return {path: value}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, each in members for key, leaf in flatten_json(each, f"{path}/{name}").items()}


def assert_json_preserved(new_path, stored_path, names):
    """Each scalar under the members `names` keeps its key and value. A later release may add others."""
    new, stored = (json.loads(path.read_text()) for path in (new_path, stored_path))
    actual, expected = flatten_json(new), flatten_json({name: stored[name] for name in names})
    assert stored.keys() <= new.keys()
    assert {key: actual.get(key, "missing") for key in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("model", ["ranker", "svm", "recent"])
def test_evaluate_reproduces_the_stored_result(full_archive, tmp_path, model):
    directory, new_result = full_archive.directory, tmp_path / "result"
    bugmill.evaluate(directory / "models/triage" / model, directory / "triage", new_result)
    stored_result = directory / "results" / model
    names = ("task", "model", "snapshot", "rows", "metrics", "others", "by_fixes", "confidence", "baselines")
    assert_json_preserved(new_result / "metrics.json", stored_result / "metrics.json", names)
    new, stored = (pq.read_table(path / "predictions.parquet") for path in (new_result, stored_result))
    assert set(stored.column_names) <= set(new.column_names)
    assert new.select(["key", "ranking"]).equals(stored.select(["key", "ranking"]))


def test_compare_reproduces_and_replaces_the_stored_comparison(full_archive, tmp_path):
    comparison = full_archive.directory / "comparison"
    stored_copy = shutil.copy(comparison / "comparison.json", tmp_path)
    bugmill.compare(full_archive.directory / "results", comparison)
    assert_json_preserved(comparison / "comparison.json", Path(stored_copy), ("task", "means", "tests"))


def test_sweep_reuses_the_stored_trials(full_archive):
    grid = full_archive.expected["sweep_grid"] | {"snapshots": str(full_archive.directory / "triage")}
    extended_grid = grid | {"models": [*grid["models"], "recent"]}
    result = bugmill.sweep(extended_grid, full_archive.directory / "sweep", jobs=1)
    assert (result.reused, result.ran, result.failed) == (4, 2, ())
    assert len(result.comparison.means) == 3


def test_word_vectors_load_and_train_a_network(full_archive, tmp_path):
    path = full_archive.directory / "vectors.npz"
    vectors, expected = WordVectors.load(path), full_archive.expected["vectors"]
    assert {
        word: vectors.matrix[vectors.vocabulary.ids_by_word[word] - 1].tolist() for word in expected
    } == expected
    snapshot, model_path = full_archive.directory / "triage", tmp_path / "model"
    archive.train_small_model(snapshot, model_path, model="cnn", embedding=f"vectors:{path}")
    assert bugmill.load_model(model_path).info["settings"]["embedding"] == "vectors"
