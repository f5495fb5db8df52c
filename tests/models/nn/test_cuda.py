"""Training on a GPU. These tests need only torch, NumPy and pyarrow."""

from itertools import pairwise

import numpy as np
import pytest
import torch

import bugmill
from bugmill.models.nn import trainer
from bugmill.models.nn.cuda_graphs import CudaGraphRunner
from tests.models import snapshots
from tests.models.interruption import interrupt_training

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]
REPORTS = snapshots.make_reports(160)
TRAINING_ROW_COUNT = 96
NETWORKS = [
    ("triage", "cnn", None),
    ("triage", "cnn", "paper"),
    ("triage", "onehot-cnn", None),
    ("triage", "cnn-da", None),
    ("triage", "deeptriage", None),
    ("pairs", "dbr-cnn", None),
]
parametrize_networks = pytest.mark.parametrize(("task", "model", "preset"), NETWORKS)


def train_network(directory, task, model, preset, **options):
    snapshot = snapshots.write_snapshot(directory / "snapshot", task, REPORTS)
    return bugmill.train(
        snapshot, directory / "model", model=model, preset=preset, embedding="random", **options
    )


def predict_scores(result, device):
    model = bugmill.load_model(result.path, device=device)
    if result.task == "pairs":
        return [prediction.score for prediction in model.compare(pairwise(REPORTS[:40]))]
    return [ranking.scores[0] for ranking in model.rank(REPORTS[:40])]


@parametrize_networks
def test_cuda_is_the_default_device_and_predictions_match_the_cpu(tmp_path, task, model, preset):
    result = train_network(tmp_path, task, model, preset, epochs=8)
    assert result.device.startswith("cuda")
    assert result.validation_score > 0.75
    assert predict_scores(result, "cuda") == pytest.approx(predict_scores(result, "cpu"), abs=1e-4)


@pytest.mark.parametrize(("task", "model", "preset"), [*NETWORKS[:2], NETWORKS[-1]])
def test_cuda_graph_steps_give_the_losses_of_eager_steps(tmp_path, monkeypatch, task, model, preset):
    monkeypatch.setattr("bugmill.models.nn.convolution.get_training_precision", lambda device: torch.float32)
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    options = {"epochs": 3, "set": {"batch_size": 20}}
    replayed = train_network(tmp_path / "replayed", task, model, preset, **options)
    assert len(replays) > 8
    monkeypatch.setattr(CudaGraphRunner, "__call__", lambda self, batch, graph_key: self._step(batch))
    eager = train_network(tmp_path / "eager", task, model, preset, **options)
    losses = [[epoch.training_loss for epoch in result.history] for result in (replayed, eager)]
    np.testing.assert_allclose(*losses, rtol=0.01, atol=1e-3)


@pytest.mark.parametrize(("task", "model", "preset"), [*NETWORKS[:2], NETWORKS[-1]])
def test_training_step_does_not_synchronize_with_the_device(tmp_path, monkeypatch, task, model, preset):
    step = trainer.Trainer.step

    def step_without_synchronization(*arguments):
        torch.cuda.set_sync_debug_mode("error")
        try:
            step(*arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(trainer.Trainer, "step", step_without_synchronization)
    assert len(train_network(tmp_path, task, model, preset, epochs=2).history) == 2


def test_interrupted_training_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_GPU_CHECKPOINT_INTERVAL_SECONDS", 0)
    uninterrupted = train_network(tmp_path / "uninterrupted", *NETWORKS[0], epochs=4, patience=4)
    with pytest.raises(KeyboardInterrupt), interrupt_training(after_rows=2.5 * TRAINING_ROW_COUNT):
        train_network(tmp_path, *NETWORKS[0], epochs=4, patience=4)
    with interrupt_training(after_rows=2.5 * TRAINING_ROW_COUNT):
        resumed = train_network(tmp_path, *NETWORKS[0], epochs=4, patience=4)
    assert resumed.history[-1].training_loss == pytest.approx(
        uninterrupted.history[-1].training_loss, rel=0.05
    )
