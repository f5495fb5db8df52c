"""A deployed model with its history, one class for each served task. Only this module calls models."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, cast

import pyarrow as pa
import pyarrow.compute as pc

from bugmill.deployment.run_directory import RunDirectory
from bugmill.models.retrieval.base import Hit, RetrievalModel
from bugmill.models.rows import ReportAtCreation, convert_report_rows
from bugmill.models.serialization import load_model
from bugmill.models.triage.advice import Advice
from bugmill.models.triage.base import AdvisingModel
from bugmill.serving.options import SuggestionOptions
from bugmill.serving.precision_guard import PrecisionGuard
from bugmill.snapshot import FILED, Snapshot
from bugmill.tasks import RETRIEVAL, TRIAGE

_WARM_UP_REPORT = ReportAtCreation(summary="bug")
"""Sent to a new model, so that the first request does not wait for what it loads lazily."""


class ServedTask:
    """The model at the relative path `model`, with the snapshot at `history`, and the names in that."""

    task_name: ClassVar[str]
    missing_note: ClassVar[str]
    """The note in a suggestion if the run has no model for this task."""

    def __init__(self, run: RunDirectory, model: str, history: str) -> None:
        self.relative_paths = (model, history)
        self._history = Snapshot.open(run.path / history)
        self._model_path = run.path / model
        reports = self._history.read(
            "reports", ["key", "source", "project", "components", "reporter", "fixer"]
        )
        # Dictionary encoding makes all keys of one source share one string.
        encoded_sources = reports["source"].combine_chunks().dictionary_encode()
        self.sources: list[str] = encoded_sources.dictionary.to_pylist()
        keys, source_indexes = reports["key"].to_pylist(), encoded_sources.indices.to_pylist()
        self.source_by_key: dict[str, str] = {
            key: self.sources[index] for key, index in zip(keys, source_indexes, strict=True)
        }
        self.projects = _collect_distinct(reports["project"])
        self.components = _collect_distinct(pc.list_flatten(reports["components"]))
        participants = self._history.read("activity", ["person"])["person"]
        self.logins = _collect_distinct(reports["reporter"], reports["fixer"], participants)

    def get_report(self, key: str) -> ReportAtCreation:
        """Return the report `key` of the history as it was filed."""
        return convert_report_rows(self._reports.filter(pc.field("key") == key))[0]

    @cached_property
    def _reports(self) -> pa.Table:
        return self._history.read("reports", FILED.names)


class ServedTriage(ServedTask):
    """Suggests fixers and components."""

    task_name = TRIAGE.name
    missing_note = "No fixers or components are suggested."

    def __init__(self, run: RunDirectory, model: str, history: str) -> None:
        super().__init__(run, model, history)
        self._model = cast(AdvisingModel, load_model(self._model_path)).with_history(self._history)
        self._precision_guard = PrecisionGuard(run.get_result_path(self._model_path))
        self._model.advise([_WARM_UP_REPORT])

    def recommend_fixers(
        self, report: ReportAtCreation, options: SuggestionOptions, excluded_logins: Collection[str]
    ) -> Advice:
        """Return the fixers and components for `report`. `confident` is subject to the precision guard."""
        threshold = self._precision_guard.find_threshold(options.precision)
        [advice] = self._model.advise(
            [report],
            options.top,
            others=options.exclude_reporter,
            unavailable=excluded_logins,
            precision=threshold or 1,
        )
        return replace(advice, confident=bool(threshold and advice.confident))


class ServedRetrieval(ServedTask):
    """Searches for duplicates."""

    task_name = RETRIEVAL.name
    missing_note = "No duplicates are suggested."

    def __init__(self, run: RunDirectory, model: str, history: str) -> None:
        super().__init__(run, model, history)
        self._model = cast(RetrievalModel, load_model(self._model_path)).with_history(self._history)
        self._model.search([_WARM_UP_REPORT])

    def get_report(self, key: str) -> ReportAtCreation:
        # The model's index already has most reports in memory.
        return self._model.index.report(key) if key in self._model.index else super().get_report(key)

    def search_duplicates(self, report: ReportAtCreation, depth: int) -> list[Hit]:
        """Return the `depth` most probable duplicates of `report`."""
        [hits] = self._model.search([report], depth)
        return hits

    def is_likely_duplicate(self, probability: float) -> bool:
        return probability >= self._model.threshold


def _collect_distinct(*columns: pa.ChunkedArray) -> set[str]:
    """Return the non-empty values in `columns`."""
    return {value for column in columns for value in column.unique().to_pylist() if value}
