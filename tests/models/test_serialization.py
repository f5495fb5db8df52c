"""Loading a model directory."""

import shutil

import pytest

import bugmill
from bugmill.models.serialization import load_model
from tests.models import svm_fixtures

snapshot = svm_fixtures.snapshot
model_path = svm_fixtures.model_path


@pytest.mark.parametrize(
    ("file", "corrupt", "message"),
    [
        ("model.json", lambda text: b'{"format_version": 99}', "format 99.*upgrade"),
        ("model.json", lambda text: text.replace(b'"svm"', b'"oracle"'), "no triage model 'oracle'"),
        ("model.json", lambda text: text.replace(b'"tokenizer"', b'"other"'), "damaged"),
        ("model.json", lambda text: text[:50], "damaged"),
        ("model.json", lambda text: b"[]", "damaged"),
        ("weights.npz", lambda text: text[:50], "changed after training"),
    ],
)
def test_load_model_rejects_a_newer_or_damaged_model(model_path, tmp_path, file, corrupt, message):
    copy = shutil.copytree(model_path, tmp_path / "model")
    (copy / file).write_bytes(corrupt((copy / file).read_bytes()))
    with pytest.raises(bugmill.FormatError, match=message):
        load_model(copy)
