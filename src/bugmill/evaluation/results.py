"""Reading a result that `evaluate` saved."""

import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bugmill.common.arrays import Array
from bugmill.common.format_versions import require_readable_version
from bugmill.errors import FormatError
from bugmill.evaluation.encoding import decode_metric_set
from bugmill.evaluation.intervals import MetricSet
from bugmill.evaluation.registry import TASK_EVALUATORS
from bugmill.models.decoding import require_keys, translate_decoding_errors
from bugmill.tasks import TASKS

FORMAT_VERSION = 1
METRICS_FILE = "metrics.json"
PREDICTIONS_FILE = "predictions.parquet"
TRIAL_FILE = "cell.json"
"""Only in the result of a sweep's trial. It has the name of the `dataset`."""
SHORT_HASH_LENGTH = 12
REPAIR_ADVICE = "run `bugmill evaluate` again"

_REQUIRED_KEYS = (
    "task",
    "model",
    "snapshot",
    "fold",
    "seed",
    "uses_history",
    "rows",
    "metrics",
    "intervals",
    "notes",
)
"""The keys of `metrics.json` that every release wrote."""
_NO_VARIANT_NOTE = "Saved by bugmill 0.1.0, which did not record how the model's settings were changed."
_USES_HISTORY_NOTE = "Uses what had happened before each report was filed."
_MIN_NOTED_UNNAMEABLE_SHARE = 0.05


@dataclass(frozen=True)
class StoredResult:
    """One run: a variant of a model, trained with one seed and evaluated on one fold of a snapshot."""

    path: Path
    task: str
    dataset: str
    """The snapshot's name in tables."""
    snapshot_hash: str
    fold: int | None
    variant: str
    seed: int
    overall: MetricSet
    others: MetricSet | None
    by_fixes: dict[str, MetricSet]
    notes: tuple[str, ...]

    @classmethod
    def read(cls, path: Path) -> "StoredResult":
        """Read the result in the directory `path`. Raises `FormatError` if it is damaged or too new."""
        stored = read_metrics(path)
        dataset = _read_dataset_name(path / TRIAL_FILE)
        with translate_decoding_errors(path / METRICS_FILE, REPAIR_ADVICE):
            by_fixes = stored.get("by_fixes") or {}
            return cls(
                path=path,
                task=stored["task"],
                dataset=dataset or f"snapshot {stored['snapshot'][:SHORT_HASH_LENGTH]}",
                snapshot_hash=str(stored["snapshot"]),
                fold=stored["fold"] and int(stored["fold"]),
                variant=str(stored.get("variant") or stored["model"]),
                seed=int(stored["seed"]),
                overall=decode_metric_set(stored),
                others=decode_metric_set(stored["others"]) if stored.get("others") else None,
                by_fixes={name: decode_metric_set(metric_set) for name, metric_set in by_fixes.items()},
                notes=_collect_notes(stored),
            )

    @property
    def run_key(self) -> tuple[str, int | None, str, int]:
        """Equal for two results of the same run."""
        return self.snapshot_hash, self.fold, self.variant, self.seed

    @cached_property
    def row_hashes(self) -> Array:
        """A hash of each test row's keys. The keys themselves would exhaust the memory in a large sweep."""
        key_table = self._read_predictions(TASKS[self.task].key_columns)
        rows = zip(*(column.to_pylist() for column in key_table.columns), strict=True)
        return np.fromiter(map(hash, rows), np.int64)

    @cached_property
    def row_scores(self) -> dict[str, Array]:
        """The per-row scores of each metric that is a mean over rows."""
        evaluator = TASK_EVALUATORS[self.task]
        predictions = self._read_predictions((evaluator.prediction_column, TASKS[self.task].label_column))
        with translate_decoding_errors(self.path / PREDICTIONS_FILE, REPAIR_ADVICE):
            return evaluator.score_rows(predictions)

    def _read_predictions(self, column_names: Sequence[str]) -> pa.Table:
        file = self.path / PREDICTIONS_FILE
        try:
            table = pq.ParquetFile(file).read(column_names)
        except (OSError, pa.ArrowException) as error:
            raise FormatError(f"{file} is missing or damaged; {REPAIR_ADVICE}.") from error
        with translate_decoding_errors(file, REPAIR_ADVICE):
            require_keys(table.column_names, column_names)
        return table.select(column_names)


def read_metrics(result_path: Path) -> dict[str, Any]:
    """Return the content of a result's `metrics.json`. Raises `FormatError` if it is damaged or too new."""
    metrics_file = result_path / METRICS_FILE
    with translate_decoding_errors(metrics_file, REPAIR_ADVICE):
        stored: dict[str, Any] = json.loads(metrics_file.read_bytes())
        require_readable_version(result_path, "result", stored["format_version"], FORMAT_VERSION)
        require_keys(stored, _REQUIRED_KEYS)
        if stored["task"] not in TASKS:
            raise ValueError(f"`task` is {stored['task']!r}")
    return stored


def _read_dataset_name(trial_file: Path) -> str | None:
    if not trial_file.is_file():
        return None
    with translate_decoding_errors(trial_file, "remove it, or run the sweep again"):
        name = json.loads(trial_file.read_bytes()).get("dataset")
    return str(name) if name else None


def _collect_notes(stored: dict[str, Any]) -> tuple[str, ...]:
    """Return the stored notes, and those that follow from other members of `metrics.json`."""
    notes = [str(note) for note in stored["notes"]]
    unnameable_share = stored.get("unnameable_share") or 0
    if unnameable_share >= _MIN_NOTED_UNNAMEABLE_SHARE:
        notes.append(f"{unnameable_share:.0%} of the test rows are misses whose fixer cannot be named.")
    if stored["uses_history"]:
        notes.append(_USES_HISTORY_NOTE)
    if "variant" not in stored:
        notes.append(_NO_VARIANT_NOTE)
    return tuple(notes)


def group_results[Key: Hashable](
    results: Iterable[StoredResult], get_key: Callable[[StoredResult], Key]
) -> dict[Key, list[StoredResult]]:
    """Return `results` by their key, in order of first appearance."""
    groups: dict[Key, list[StoredResult]] = {}
    for result in results:
        groups.setdefault(get_key(result), []).append(result)
    return groups


def group_by_dataset(results: Iterable[StoredResult]) -> dict[str, list[StoredResult]]:
    return group_results(results, lambda result: result.dataset)


def group_by_variant(results: Iterable[StoredResult]) -> dict[str, list[StoredResult]]:
    return group_results(results, lambda result: result.variant)


def group_by_fold(results: Iterable[StoredResult]) -> dict[int | None, list[StoredResult]]:
    return group_results(results, lambda result: result.fold)
