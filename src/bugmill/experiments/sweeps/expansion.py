"""Expanding a grid into its distinct trials. The whole grid is validated before any trial runs."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from bugmill.embeddings import weight_files
from bugmill.errors import UsageError
from bugmill.evaluation.results import SHORT_HASH_LENGTH
from bugmill.experiments.sweeps.configurations import (
    ModelConfiguration,
    generate_configurations,
    validate_configurations,
)
from bugmill.experiments.sweeps.grid import GridBlock
from bugmill.experiments.sweeps.trials import Trial
from bugmill.models import serialization
from bugmill.snapshot import Snapshot, get_table_path

MAX_TRIAL_COUNT = 20_000
"""Counted before equal trials are merged."""
_TRIAL_ID_LENGTH = 16
_NETWORK_COST_FACTOR = 10
"""A rough ratio of a neural network's training time to that of other models. It only orders the trials."""

_NamedSnapshots = Sequence[tuple[str, Snapshot]]


@dataclass(frozen=True)
class ExpandedGrid:
    trials_by_block: list[list[Trial]]
    trials: list[Trial]
    """Each distinct trial once, in execution order."""


def expand_grid(blocks: Sequence[GridBlock], device: str | None = None) -> ExpandedGrid:
    """Return the trials of `blocks`. Raises `UsageError` if they do not fit the snapshots or `device`."""
    open_snapshot = cache(Snapshot.open)
    block_snapshots = [
        (block, [(name, open_snapshot(path)) for name, path in block.snapshots]) for block in blocks
    ]
    tasks = sorted({snapshot.task for _, snapshots in block_snapshots for _, snapshot in snapshots})
    if len(tasks) > 1:
        raise UsageError(f"The grid has {' and '.join(tasks)} snapshots; use a separate grid for each task.")
    trial_count = sum(
        block.count_trials_per_fold() * len(_select_folds(block, snapshot))
        for block, snapshots in block_snapshots
        for _, snapshot in snapshots
    )
    if trial_count > MAX_TRIAL_COUNT:
        raise UsageError(
            f"The grid has {trial_count:,} cells, but the limit is {MAX_TRIAL_COUNT:,}; split it."
        )
    validate_configurations(blocks, tasks[0], device)
    factory = _TrialFactory(tasks[0])
    trials_by_block = [list(factory.create_trials(block, snapshots)) for block, snapshots in block_snapshots]
    return ExpandedGrid(trials_by_block, factory.list_trials())


def compute_trial_id(snapshot_hash: str, fold: int | None, model: str, option_values: dict[str, Any]) -> str:
    """Return the name of a trial's directory. Any change here makes stored sweeps run all trials again."""
    content = json.dumps([snapshot_hash, fold, model, option_values], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:_TRIAL_ID_LENGTH]


def _select_folds(block: GridBlock, snapshot: Snapshot) -> Sequence[int | None]:
    fold_count = snapshot.manifest["folds"]
    if not fold_count:
        return [None]
    for fold in block.folds:
        if not 1 <= fold <= fold_count:
            raise UsageError(f"{snapshot.location} has {fold_count} folds, so there is no fold {fold}.")
    return block.folds or range(1, fold_count + 1)


class _TrialFactory:
    """Creates trials. Equal trials become one object, and equal snapshots get one name."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._compute_digest = cache(_compute_weights_digest)
        self._trials_by_id: dict[str, Trial] = {}
        self._costs_by_id: dict[str, int] = {}
        self._dataset_names_by_hash: dict[str, str] = {}
        self._options_by_variant: dict[str, str] = {}

    def create_trials(self, block: GridBlock, snapshots: _NamedSnapshots) -> Iterator[Trial]:
        for configuration in generate_configurations(block, self._task):
            option_values = self._encode_options(configuration)
            variant = serialization.format_variant_name(configuration.model, configuration.options)
            self._register_variant(variant, option_values)
            weight_paths = tuple(map(str, configuration.get_weight_paths().values()))
            for name, snapshot in snapshots:
                for fold in _select_folds(block, snapshot):
                    trial = Trial(
                        id=compute_trial_id(snapshot.hash, fold, configuration.model, option_values),
                        dataset=self._register_dataset(name, snapshot),
                        snapshot_location=snapshot.location,
                        fold=fold,
                        model=configuration.model,
                        variant=variant,
                        options=configuration.options,
                        weight_paths=weight_paths,
                        uses_device=configuration.uses_device,
                        uses_embedding=configuration.uses_embedding,
                    )
                    self._costs_by_id[trial.id] = _estimate_cost(trial, snapshot)
                    yield self._trials_by_id.setdefault(trial.id, trial)

    def list_trials(self) -> list[Trial]:
        """Return the distinct trials, ordered by fold, seed and descending cost.

        A partial sweep then has complete folds, and short trials fill the idle cores at the end.
        """
        return sorted(
            self._trials_by_id.values(),
            key=lambda trial: (trial.fold or 1, trial.options.seed, -self._costs_by_id[trial.id]),
        )

    def _register_dataset(self, name: str, snapshot: Snapshot) -> str:
        """Return the first name given to `snapshot`, with its hash if another snapshot has that name."""
        if name in self._dataset_names_by_hash.values():
            name = f"{name} {snapshot.hash[:SHORT_HASH_LENGTH]}"
        return self._dataset_names_by_hash.setdefault(snapshot.hash, name)

    def _register_variant(self, variant: str, option_values: dict[str, Any]) -> None:
        """Raise `UsageError` if `variant` already names options that differ in more than the seed."""
        options_text = json.dumps(option_values | {"seed": None})
        if self._options_by_variant.setdefault(variant, options_text) != options_text:
            raise UsageError(f"Two different models would both be called {variant}; rename a weights file.")

    def _encode_options(self, configuration: ModelConfiguration) -> dict[str, Any]:
        """Return the options for the trial id. Local weights count by name and content, not by path."""
        options = configuration.options
        names = {"embedding": options.embedding.label, "encoder": Path(options.encoder or "").name}
        local_weights = {
            key: [names[key], self._compute_digest(path)]
            for key, path in configuration.get_weight_paths().items()
        }
        return options.describe_identity() | local_weights


def _compute_weights_digest(path: Path) -> str:
    return weight_files.compute_weights_digest(weight_files.list_weight_files(path))


def _estimate_cost(trial: Trial, snapshot: Snapshot) -> int:
    row_count: int = snapshot.manifest["files"][get_table_path("train", trial.fold)]["rows"]
    return row_count * _NETWORK_COST_FACTOR if trial.uses_device else row_count
