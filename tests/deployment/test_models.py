import pytest

import bugmill
from bugmill.deployment import models
from bugmill.deployment.plan import Plan
from bugmill.deployment.run_directory import RunDirectory
from bugmill.snapshot import Snapshot
from tests.models import snapshots


@pytest.mark.slow
def test_ensure_model_limits_the_training_pairs_of_dbr_cnn(tmp_path, monkeypatch):
    from bugmill.models.nn.trainer import Trainer

    monkeypatch.setattr(models, "_DBR_CNN_PAIR_BUDGET", 100)
    snapshot = Snapshot.open(
        snapshots.write_snapshot(tmp_path / "pairs", "pairs", snapshots.make_reports(400))
    )
    batch_sizes, train_step = [], Trainer.step

    def record_batch_size(trainer, rows):
        batch_sizes.append(len(rows.host_indexes))
        return train_step(trainer, rows)

    monkeypatch.setattr(Trainer, "step", record_batch_size)
    model_path = models.ensure_model(
        RunDirectory(tmp_path / "run"), Plan(encoder="none"), snapshot, "dbr-cnn"
    )
    assert "learned from 100 of the" in " ".join(bugmill.load_model(model_path).info["notes"])
    assert sum(batch_sizes) == 100 < len(snapshot.read("train"))
