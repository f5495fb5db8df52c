"""The training loop."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from bugmill import BugmillError
from bugmill.common import progress
from bugmill.models.base import TrainingOptions
from bugmill.models.nn.trainer import Schedule, Trainer, TrainingProblem

SCHEDULE = Schedule(
    epochs=6, patience=2, max_learning_rate=0.1, min_learning_rate=0.01, decay_epochs=2, batch_size=4
)


class StubProblem:
    """A training problem with the given validation `scores`, which records its batches and weights."""

    def __init__(self, scores, loss_factor=1):
        self.network = nn.Linear(1, 1)
        self.scores = scores and iter(scores)
        self.loss_factor = loss_factor
        self.batches = []
        self.weights = []

    def compute_loss(self, batch):
        assert self.network.training
        self.batches.append(batch.host_indexes.tolist())
        return self.network(torch.ones(1)).sum() * self.loss_factor

    def validate(self):
        assert not self.network.training
        self.weights.append(self.network.weight.item())
        return next(self.scores)

    def run(self, seed=0):
        problem = TrainingProblem(
            self.network, 10, self.compute_loss, "mrr", self.validate if self.scores else None
        )
        return Trainer(problem, SCHEDULE, TrainingOptions(seed=seed)).run("Training")


def test_trainer_stops_early_and_restores_the_best_epoch():
    stub = StubProblem([0.1, 0.5, 0.5, 0.4, 0.9])
    fit = stub.run()
    assert [epoch.validation_score for epoch in fit.history] == [0.1, 0.5, 0.5, 0.4]
    assert fit.chosen_epoch == 2
    assert stub.network.weight.item() == stub.weights[1] != stub.weights[-1]
    assert not stub.network.training


def test_trainer_without_validation_runs_every_epoch_and_adds_a_note():
    fit = StubProblem(None).run()
    assert (len(fit.history), fit.chosen_epoch, fit.validation_metric) == (6, 6, None)
    assert "last epoch" in fit.notes[0]


def test_trainer_uses_every_row_once_per_epoch_in_seeded_order():
    runs = [StubProblem(None) for _ in range(3)]
    for stub, seed in zip(runs, (1, 1, 2), strict=True):
        stub.run(seed)
    assert runs[0].batches == runs[1].batches != runs[2].batches
    epochs = np.concatenate(runs[0].batches).reshape(6, 10)
    assert (np.sort(epochs) == np.arange(10)).all()
    assert len(np.unique(epochs, axis=0)) == 6


def test_trainer_reports_progress():
    updates = []
    with progress.listen_to_progress(lambda step: updates.append((step.done, step.total))):
        StubProblem(None).run()
    assert (updates[1], updates[-1]) == ((4, 60), (60, 60))


def test_trainer_raises_on_a_non_finite_loss():
    with pytest.raises(BugmillError, match="diverged"):
        StubProblem([0.1], loss_factor=math.nan).run()
