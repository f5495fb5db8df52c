"""Resuming an interrupted training."""

import json

import numpy as np
import pytest

from tests.models import snapshots
from tests.models.interruption import interrupt_training
from tests.models.small_models import read_weights, train_small_model

REPORTS = snapshots.make_reports(160)
TRAINING_ROW_COUNT = 96


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    return snapshots.write_snapshot(tmp_path_factory.mktemp("networks"), "triage", REPORTS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "model", "preset"),
    [("triage", "cnn", None), ("triage", "cnn", "paper"), ("pairs", "dbr-cnn", None)],
)
def test_resumed_training_gives_the_same_model(tmp_path, task, model, preset):
    snapshot = snapshots.write_snapshot(tmp_path / "snapshot", task, REPORTS)
    uninterrupted = train_small_model(snapshot, tmp_path / "uninterrupted", model, preset=preset)
    with pytest.raises(KeyboardInterrupt), interrupt_training(after_rows=2.5 * TRAINING_ROW_COUNT):
        train_small_model(snapshot, tmp_path / "new/model", model, preset=preset)
    with interrupt_training(after_rows=2 * TRAINING_ROW_COUNT):
        resumed = train_small_model(snapshot, tmp_path / "new/model", model, preset=preset)
    np.testing.assert_equal(read_weights(resumed), read_weights(uninterrupted))
    assert [epoch.training_loss for epoch in resumed.history] == [
        epoch.training_loss for epoch in uninterrupted.history
    ]
    assert [entry.name for entry in (tmp_path / "new").iterdir()] == ["model"]


@pytest.mark.slow
@pytest.mark.parametrize("damaged", [False, True])
def test_training_ignores_a_damaged_checkpoint_or_that_of_other_options(snapshot, tmp_path, damaged):
    with pytest.raises(KeyboardInterrupt), interrupt_training(after_rows=2.5 * TRAINING_ROW_COUNT):
        train_small_model(snapshot, tmp_path / "model")
    [checkpoint] = tmp_path.iterdir()
    assert not checkpoint.stat().st_mode & 0o077
    if damaged:
        checkpoint.write_bytes(checkpoint.read_bytes()[:-50])
    seed = 0 if damaged else 1
    retrained, fresh = (
        train_small_model(snapshot, tmp_path / name, seed=seed) for name in ("model", "fresh")
    )
    np.testing.assert_equal(read_weights(retrained), read_weights(fresh))
    assert {entry.name for entry in tmp_path.iterdir()} == {"model", "fresh"}


def test_checkpoint_keeps_its_stored_names(snapshot, tmp_path):
    with pytest.raises(KeyboardInterrupt), interrupt_training(after_rows=TRAINING_ROW_COUNT):
        train_small_model(snapshot, tmp_path / "model")
    [checkpoint] = tmp_path.iterdir()
    with np.load(checkpoint) as arrays:
        assert set(json.loads(arrays["facts"].tobytes())) == {"history", "chosen", "steps", "start"}
        assert set(arrays) >= {
            "weights/encoder.words.table",
            "optimizer/0.mean",
            "optimizer/2.rows",
            "random/cpu",
        }
