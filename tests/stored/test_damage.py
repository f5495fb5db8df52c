"""A stored model or result with a missing or unknown key is refused, with its path and that key."""

import json
import re
from copy import deepcopy

import numpy as np
import pyarrow.parquet as pq
import pytest

import bugmill
from bugmill.snapshot import compute_file_hash


def iterate_deletions(content):
    """Yield each key of nested dictionaries, with a copy of `content` that lacks it."""
    for key, value in content.items():
        yield key, {name: each for name, each in content.items() if name != key}
        if isinstance(value, dict):
            for nested_key, nested_value in iterate_deletions(value):
                yield nested_key, content | {key: nested_value}


def assert_load_fails(model_path, info, message):
    (model_path / "model.json").write_text(json.dumps(info))
    with pytest.raises(bugmill.FormatError, match=f"{re.escape(str(model_path))}.*{message}"):
        bugmill.load_model(model_path)


def read_model(archive, name):
    path = archive.directory / "models" / name
    return path, json.loads((path / "model.json").read_text())


def test_a_missing_setting_is_an_error_and_takes_no_default(full_archive):
    for name in full_archive.expected["models"]:
        path, info = read_model(full_archive, name)
        for key, settings in iterate_deletions(info["settings"]):
            assert_load_fails(path, info | {"settings": settings}, f"the key '{key}' is missing")


def test_an_unknown_setting_is_an_error(full_archive):
    for name in full_archive.expected["models"]:
        path, info = read_model(full_archive, name)
        assert_load_fails(path, info | {"settings": info["settings"] | {"pace": 1}}, "unknown setting 'pace'")


def test_an_unknown_nested_setting_is_an_error(full_archive):
    path, info = read_model(full_archive, "triage/cnn")
    info["settings"]["schedule"]["warmup"] = 1
    assert_load_fails(path, info, r"unknown setting 'schedule\.warmup'")


def test_a_setting_that_contradicts_the_weights_is_an_error(full_archive):
    path, info = read_model(full_archive, "triage/cnn")
    info["settings"]["filters"] += 1
    assert_load_fails(path, info, r"the array 'encoder\.weight' has shape")


def test_a_missing_key_of_the_model_description_is_an_error(full_archive):
    path, info = read_model(full_archive, "triage/svm")
    for key in info:
        incomplete_info = deepcopy(info)
        del incomplete_info[key]
        assert_load_fails(path, incomplete_info, f"the key '{key}' is missing")


@pytest.mark.parametrize(
    ("model", "stored_name", "new_name", "message"),
    [
        ("triage/ranker", "others.moves", "others.offsets", r"the key 'others\.moves' is missing"),
        ("triage/cnn", "output.bias", "output.offset", r"the key 'output\.bias' is missing"),
        ("retrieval/ranker", None, "center", "unknown array 'center'"),
    ],
)
def test_a_missing_or_unknown_array_is_an_error(full_archive, model, stored_name, new_name, message):
    path, info = read_model(full_archive, model)
    with np.load(path / "weights.npz") as stored_arrays:
        arrays = dict(stored_arrays)
    arrays[new_name] = arrays.pop(stored_name, np.zeros(3))
    np.savez(path / "weights.npz", **arrays)
    info["files"]["weights.npz"] = compute_file_hash(path / "weights.npz")
    assert_load_fails(path, info, message)


def test_a_missing_key_of_a_result_is_an_error(full_archive, tmp_path):
    file = full_archive.directory / "results/svm/metrics.json"
    content = json.loads(file.read_text())
    for key in ("format_version", "task", "model", "snapshot", "fold", "seed", "rows", "metrics", "notes"):
        file.write_text(json.dumps({name: value for name, value in content.items() if name != key}))
        with pytest.raises(bugmill.FormatError, match=f"{re.escape(str(file))}.*the key '{key}' is missing"):
            bugmill.compare(file.parent, tmp_path / "comparison")


def test_a_missing_column_of_the_predictions_is_an_error(full_archive, tmp_path):
    file = full_archive.directory / "results/svm/predictions.parquet"
    pq.write_table(pq.read_table(file).drop_columns("ranking"), file)
    with pytest.raises(bugmill.FormatError, match=f"{re.escape(str(file))}.*the key 'ranking' is missing"):
        bugmill.compare(full_archive.directory / "results", tmp_path / "comparison")
