"""What a run does for each task: which models it trains, and how it compares those that it deploys."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from bugmill.models.base import Model
from bugmill.models.retrieval.base import RetrievalModel
from bugmill.models.retrieval.examples import read_duplicate_queries
from bugmill.models.rows import ReportAtCreation, read_triage_rows
from bugmill.models.triage.base import TriageModel
from bugmill.snapshot import Snapshot
from bugmill.tasks import PAIRS, RETRIEVAL, TRIAGE

SERVED_MODEL = "ranker"
"""The name of the model that is deployed, for every task that is served."""


class LabeledQuery(NamedTuple):
    """A report and its relevant items: its fixer, or the keys of its duplicates."""

    report: ReportAtCreation
    relevant: Sequence[str]


class DeploymentPolicy(ABC):
    """How the models of a served task are compared and deployed."""

    needs_result: ClassVar[bool] = False
    """Whether serving reads the model's test predictions."""
    allows_default_weights: ClassVar[bool] = False
    """Whether a model can be deployed when there are too few labels for a snapshot."""

    @abstractmethod
    def read_test_queries(self, snapshot: Snapshot) -> list[LabeledQuery]:
        """Return the test reports of `snapshot` that have a relevant item, oldest first."""

    @abstractmethod
    def rank_answers(
        self, model: Model, reports: Sequence[ReportAtCreation], depth: int
    ) -> list[Sequence[str]]:
        """Return the top `depth` items that `model` ranks for each of `reports`."""


class _TriagePolicy(DeploymentPolicy):
    needs_result = True

    def read_test_queries(self, snapshot: Snapshot) -> list[LabeledQuery]:
        reports, fixers = read_triage_rows(snapshot, "test")
        return [LabeledQuery(report, [fixer]) for report, fixer in zip(reports, fixers, strict=True)]

    def rank_answers(
        self, model: Model, reports: Sequence[ReportAtCreation], depth: int
    ) -> list[Sequence[str]]:
        assert isinstance(model, TriageModel)
        return [ranking.people for ranking in model.rank(reports, depth)]


class _RetrievalPolicy(DeploymentPolicy):
    allows_default_weights = True

    def read_test_queries(self, snapshot: Snapshot) -> list[LabeledQuery]:
        return [LabeledQuery(report, keys) for report, keys in read_duplicate_queries(snapshot, "test")]

    def rank_answers(
        self, model: Model, reports: Sequence[ReportAtCreation], depth: int
    ) -> list[Sequence[str]]:
        assert isinstance(model, RetrievalModel)
        return [ranking.keys for ranking in model.rank(reports, depth)]


@dataclass(frozen=True)
class RunTask:
    """One task of a run."""

    name: str
    model_names: tuple[str, ...]
    """The models to train and evaluate."""
    policy: DeploymentPolicy | None = None
    """None if the task is only benchmarked, not served."""
    uses_fixer_options: bool = False
    """Whether `Plan.min_fixes` and `Plan.types` apply to its snapshot."""


RUN_TASKS = {
    task.name: task
    for task in (
        RunTask(
            TRIAGE.name,
            (SERVED_MODEL, "cnn", "svm", "reporter", "recent"),
            _TriagePolicy(),
            uses_fixer_options=True,
        ),
        RunTask(PAIRS.name, ("ranker", "dbr-cnn", "vsm")),
        RunTask(RETRIEVAL.name, (SERVED_MODEL, "bm25"), _RetrievalPolicy()),
    )
}
