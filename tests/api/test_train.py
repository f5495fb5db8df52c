"""`bugmill.train` and `bugmill.vectors`: invalid arguments, existing files and missing libraries."""

import shutil
import subprocess
import sys

import pytest

import bugmill
from bugmill.api.vectors import vectors
from bugmill.models.serialization import load_model
from tests.models import snapshots, svm_fixtures
from tests.models.svm_fixtures import REPORTS

snapshot = svm_fixtures.snapshot
model_path = svm_fixtures.model_path


@pytest.mark.parametrize(
    "options",
    [
        {"model": "vsm"},
        {"embedding": "glove"},
        {"embedding": "vectors:"},
        {"epochs": 0},
        {"seed": -1},
        {"fold": 1},
    ],
    ids=str,
)
def test_train_rejects_invalid_options(snapshot, tmp_path, options):
    with pytest.raises(bugmill.UsageError):
        bugmill.train(snapshot, tmp_path / "model", **options)
    assert not any(tmp_path.iterdir())


def test_outputs_never_replace_unrelated_files(snapshot, model_path, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for call in (
        lambda: bugmill.train(snapshot, tmp_path),
        lambda: bugmill.train(snapshot, snapshot),
        lambda: bugmill.evaluate(model_path, snapshot, model_path),
        lambda: vectors(snapshot, tmp_path / "notes.txt"),
        lambda: vectors(snapshot, model_path / "weights.npz"),
    ):
        with pytest.raises(bugmill.UsageError, match="choose a new"):
            call()
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_failed_training_keeps_the_previous_model(snapshot, model_path, tmp_path):
    copy = shutil.copytree(model_path, tmp_path / "model")
    with pytest.raises(bugmill.UsageError, match="no file"):
        bugmill.train(snapshot, copy, model="cnn", embedding=f"vectors:{tmp_path / 'absent'}")
    assert load_model(copy).info["model"] == "svm"


@pytest.mark.slow
@pytest.mark.usefixtures("gensim")
def test_train_rejects_vectors_of_another_snapshot(snapshot, tmp_path):
    saved = vectors(
        snapshots.write_snapshot(tmp_path / "other", "triage", REPORTS[10:]), tmp_path / "vectors"
    )
    with pytest.raises(bugmill.UsageError, match="another snapshot"):
        bugmill.train(snapshot, tmp_path / "model", model="cnn", embedding=f"vectors:{saved.path}")


@pytest.mark.slow
def test_functions_name_the_extra_when_a_library_is_missing(snapshot, model_path, tmp_path):
    script = """if True:
        import sys
        from functools import partial
        from importlib.machinery import PathFinder
        find = PathFinder.find_spec
        PathFinder.find_spec = lambda name, *more: None if name in ("torch", "sklearn") else find(name, *more)
        from bugmill import *
        snapshot, model, out = sys.argv[1:]
        train = partial(train, model="cnn")
        for call, arguments in ((train, [snapshot, out]), (vectors, [snapshot, out]), (load_model, [model])):
            try:
                call(*arguments)
            except BugmillError as error:
                print(error)
    """
    command = [sys.executable, "-c", script, snapshot, model_path, tmp_path / "out"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.stdout.count("install the extra bugmill[all]") == 3, process.stderr
    assert not any(tmp_path.iterdir())
