"""The training loop: shuffled batches, learning rate decay, early stopping and checkpoints."""

import math
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from bugmill.common import progress
from bugmill.errors import BugmillError
from bugmill.models.base import Epoch, FitResult, TrainingOptions
from bugmill.models.nn.checkpoint import Checkpoint
from bugmill.models.nn.corpus import Batch, IndexArray
from bugmill.models.nn.cuda_graphs import CudaGraphRunner
from bugmill.models.nn.devices import get_generator
from bugmill.models.nn.optimizer import Adam
from bugmill.models.nn.weights import rename_for_storage, rename_from_storage
from bugmill.models.settings import boolean_field, bounded_field

_GPU_CHECKPOINT_INTERVAL_SECONDS = 5
"""On a GPU, writing a checkpoint can take longer than the epoch, so one is written at most this often."""


@dataclass(frozen=True)
class Schedule:
    """The learning rate decays exponentially towards its minimum, with the time constant `decay_epochs`.

    With `row_wise`, the embedding table's rate is `embedding_lr_multiplier` times that; see `Adam`.
    """

    epochs: int = bounded_field("epochs", 10, 1, 10**6)
    patience: int = bounded_field("patience", 3, 1, 10**6)
    max_learning_rate: float = bounded_field("max_rate", 1e-3, 0, 10)
    min_learning_rate: float = bounded_field("min_rate", 1e-4, 0, 10)
    decay_epochs: float = bounded_field("decay_epochs", 3.0, 0.01, 10**6)
    embedding_lr_multiplier: float = bounded_field("vector_pace", 1.0, 0, 1000)
    weight_decay: float = bounded_field("weight_decay", 0.0, 0, 100)
    batch_size: int = bounded_field("batch_size", 32, 1, 4096)
    row_wise: bool = boolean_field("row_wise", default=True)

    def compute_learning_rate(self, elapsed_epochs: float) -> float:
        floor = min(self.min_learning_rate, self.max_learning_rate)
        return floor + (self.max_learning_rate - floor) * math.exp(-elapsed_epochs / self.decay_epochs)


@dataclass(frozen=True)
class TrainingProblem:
    """A network, and its objective on `example_count` training rows.

    `compute_loss` returns the mean over a batch. `compute_validation_score` returns `metric_name`, for which
    higher is better. For batches with the same graph key, other than None, `compute_loss` must launch the
    same CUDA kernels.
    """

    network: nn.Module
    example_count: int
    compute_loss: Callable[[Batch], Tensor]
    metric_name: str
    compute_validation_score: Callable[[], float] | None
    get_graph_key: Callable[[IndexArray], Hashable | None] = lambda rows: None


class Trainer:
    """Trains `problem.network` in place. It uses the `seed` and the `checkpoint` of `options`."""

    def __init__(self, problem: TrainingProblem, schedule: Schedule, options: TrainingOptions) -> None:
        self._problem = problem
        self._schedule = schedule
        self._seed = options.seed
        self._device = next(problem.network.parameters()).device
        self._optimizer = Adam(
            problem.network.parameters(), schedule.weight_decay, row_wise=schedule.row_wise
        )
        is_cuda = self._device.type == "cuda"
        self._graph_runner = CudaGraphRunner(self._update_weights, self._device) if is_cuda else None
        self._checkpoint = options.checkpoint and Checkpoint(options.checkpoint, problem.network)
        self._last_checkpoint_time = time.monotonic()
        # A tensor on the device, because reading each step's loss would synchronize with the GPU.
        self._loss_sum = torch.zeros((), device=self._device)
        self._step_count = 0
        self._processed_row_count = 0
        self._best_epoch = 0
        self._best_weights: dict[str, Tensor] = {}
        self._epochs: list[Epoch] = []

    def step(self, batch: Batch) -> None:
        """Take one optimizer step on `batch`."""
        rate = self._schedule.compute_learning_rate(self._processed_row_count / self._problem.example_count)
        self._step_count += 1
        self._processed_row_count += len(batch.host_indexes)
        self._optimizer.set_learning_rates(
            self._step_count, rate, rate * self._schedule.embedding_lr_multiplier
        )
        if self._graph_runner and (graph_key := self._problem.get_graph_key(batch.host_indexes)):
            self._graph_runner(batch, graph_key)
        else:
            self._update_weights(batch)

    def run(self, title: str) -> FitResult:
        """Train under the progress `title`. The network ends in evaluation mode, with its best weights."""
        problem = self._problem
        self._load_checkpoint()
        with progress.track_step(title, self._schedule.epochs * problem.example_count) as progress_step:
            progress_step.done = self._processed_row_count
            while not self._should_stop():
                epoch = self._run_epoch(len(self._epochs) + 1, progress_step)
                self._record_epoch(epoch, progress_step)
                self._save_checkpoint()
        problem.network.eval()
        if problem.compute_validation_score is None:
            note = "No validation rows could stop training early, so the model is that of the last epoch."
            return FitResult(tuple(self._epochs), None, self._best_epoch, str(self._device), (note,))
        problem.network.load_state_dict(self._best_weights)
        return FitResult(tuple(self._epochs), problem.metric_name, self._best_epoch, str(self._device))

    def _should_stop(self) -> bool:
        epoch_count = len(self._epochs)
        return (
            epoch_count >= self._schedule.epochs or epoch_count - self._best_epoch >= self._schedule.patience
        )

    def _update_weights(self, batch: Batch) -> None:
        loss = self._problem.compute_loss(batch)
        loss.backward()
        self._optimizer.step()
        self._loss_sum.add_(loss.detach(), alpha=len(batch.host_indexes))

    def _run_epoch(self, epoch_number: int, progress_step: progress.ProgressStep) -> Epoch:
        start_time = time.perf_counter()
        problem, batch_size = self._problem, self._schedule.batch_size
        problem.network.train()
        self._loss_sum.zero_()
        permutation = np.random.default_rng((self._seed, epoch_number)).permutation(problem.example_count)
        shuffled = Batch.from_indexes(self._device, permutation)
        for start in range(0, problem.example_count, batch_size):
            end = start + batch_size
            batch = Batch(shuffled.host_indexes[start:end], shuffled.device_indexes[start:end])
            self.step(batch)
            progress_step.advance(len(batch.host_indexes))
        loss = self._loss_sum.item() / problem.example_count
        if not math.isfinite(loss):
            if self._checkpoint:
                self._checkpoint.path.unlink(missing_ok=True)
            raise BugmillError(
                f"Training diverged in epoch {epoch_number}; try another seed or a lower `max_rate`."
            )
        problem.network.eval()
        score = problem.compute_validation_score() if problem.compute_validation_score else None
        return Epoch(epoch_number, loss, score, round(time.perf_counter() - start_time, 3))

    def _record_epoch(self, epoch: Epoch, progress_step: progress.ProgressStep) -> None:
        """Append `epoch`, and make it the best one if its score is the highest or there is no validation."""
        self._epochs.append(epoch)
        score = epoch.validation_score
        best_score = self._epochs[self._best_epoch - 1].validation_score if self._best_epoch else None
        if score is None:
            self._best_epoch = epoch.epoch
        elif best_score is None or score > best_score:
            self._best_epoch = epoch.epoch
            weights = self._problem.network.state_dict()
            self._best_weights = {name: tensor.clone() for name, tensor in weights.items()}
            progress_step.detail = (
                f"best {self._problem.metric_name.upper()} {score:.3f}, in epoch {epoch.epoch}"
            )

    def _save_checkpoint(self) -> None:
        is_recent = time.monotonic() - self._last_checkpoint_time < _GPU_CHECKPOINT_INTERVAL_SECONDS
        if not self._checkpoint or (self._graph_runner and is_recent):
            return
        metadata = {
            "history": [epoch.to_json() for epoch in self._epochs],
            "chosen": self._best_epoch,
            "steps": self._step_count,
        }
        groups = {
            "weights": rename_for_storage(self._problem.network.state_dict()),
            "best": {} if self._best_epoch == len(self._epochs) else rename_for_storage(self._best_weights),
            "optimizer": self._optimizer.state,
            "random": {self._device.type: get_generator(self._device).get_state()},
        }
        self._checkpoint.save(metadata, groups)
        self._last_checkpoint_time = time.monotonic()

    def _load_checkpoint(self) -> None:
        if not (content := self._checkpoint and self._checkpoint.load()):
            return
        metadata, groups = content
        self._epochs = [Epoch.from_json(epoch) for epoch in metadata["history"]]
        self._best_epoch = metadata["chosen"]
        self._step_count = metadata["steps"]
        self._processed_row_count = len(self._epochs) * self._problem.example_count
        self._problem.network.load_state_dict(rename_from_storage(groups["weights"]))
        self._best_weights = rename_from_storage(groups.get("best", groups["weights"]))
        self._optimizer.load_state(groups["optimizer"])
        if self._device.type in groups["random"]:
            get_generator(self._device).set_state(groups["random"][self._device.type])
