"""A model or baseline, as one row of the report's tables and one series of its plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bugmill.evaluation.results import PREDICTIONS_FILE, read_metrics
from bugmill.models.serialization import read_model_info


@dataclass(frozen=True)
class ReportEntry:
    name: str
    model_info: dict[str, Any]
    """The content of `model.json`. Empty for a baseline."""
    result: dict[str, Any]
    """The content of `metrics.json`."""
    predictions_file: Path | None
    """None for a baseline."""

    @classmethod
    def read(cls, model_path: Path, result_path: Path) -> "ReportEntry":
        model_info = read_model_info(model_path)
        return cls(model_info["model"], model_info, read_metrics(result_path), result_path / PREDICTIONS_FILE)


def list_baseline_entries(model_entries: Sequence[ReportEntry]) -> list[ReportEntry]:
    """Return the baselines in the results of `model_entries`, except those that are also among the models."""
    baselines: dict[str, dict[str, Any]] = {}
    for entry in model_entries:
        baselines |= entry.result.get("baselines", {})
    model_names = {entry.name for entry in model_entries}
    return [
        ReportEntry(name, {}, {**accuracy, **accuracy["overall"], "uses_history": True}, None)
        for name, accuracy in baselines.items()
        if name not in model_names
    ]
