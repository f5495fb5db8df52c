"""The triage baselines, which are evaluated on the same test rows as every triage model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from bugmill.common import extras
from bugmill.common.arrays import Array
from bugmill.errors import NotEnoughDataError
from bugmill.evaluation.metrics import Accuracy, compute_fixer_ranks, compute_triage_accuracy
from bugmill.evaluation.predictions import MAX_RANKING_LENGTH
from bugmill.models.base import TrainingOptions
from bugmill.models.rows import read_triage_rows
from bugmill.models.triage.rules import RecentFixersRule, ReporterRule
from bugmill.snapshot import Snapshot

_NO_TEST_PERIOD_REASON = "The split does not go by time, so there is no test period to follow."


@dataclass(frozen=True)
class Baselines:
    """By name, the metrics of each `measured` baseline, and the reason for each `missing` one."""

    measured: dict[str, Accuracy] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)

    @classmethod
    def evaluate(cls, snapshot: Snapshot) -> "Baselines":
        """Evaluate every baseline on the test rows of the triage `snapshot`."""
        if not snapshot.test_from:
            return cls(missing=dict.fromkeys(RANK_FUNCTIONS, _NO_TEST_PERIOD_REASON))
        baselines = cls()
        for name, compute_ranks in RANK_FUNCTIONS.items():
            try:
                baselines.measured[name] = compute_triage_accuracy(compute_ranks(snapshot))
            except NotEnoughDataError as error:
                # The advice after the semicolon is for a user who chose this baseline as the model.
                baselines.missing[name] = str(error).partition(";")[0] + "."
            except ModuleNotFoundError as error:
                baselines.missing[name] = extras.format_install_hint((error.name or "").partition(".")[0])
        return baselines


def _compute_rule_ranks(rule_class: type[RecentFixersRule], snapshot: Snapshot) -> Array:
    reports, fixers = read_triage_rows(snapshot, "test")
    rule, _ = rule_class.fit(snapshot, TrainingOptions())
    rankings = (ranking.people for ranking in rule.rank(reports, MAX_RANKING_LENGTH))
    return compute_fixer_ranks(rankings, fixers, [report.reporter for report in reports])


def _compute_refitted_svm_ranks(snapshot: Snapshot) -> Array:
    from bugmill.models.array_cache import load_or_compute_arrays
    from bugmill.models.triage import refitted_svm  # Needs scikit-learn, which is optional.

    def compute_arrays() -> dict[str, Array]:
        reports, fixers = read_triage_rows(snapshot, "test")
        rankings = refitted_svm.rank_with_refitted_svm(snapshot, reports, MAX_RANKING_LENGTH)
        return {"ranks": compute_fixer_ranks(rankings, fixers, [report.reporter for report in reports])}

    arrays = load_or_compute_arrays(
        snapshot, ["ranks"], compute_arrays, namespace="refitted-svm", version=refitted_svm.VERSION
    )
    return arrays["ranks"]


RANK_FUNCTIONS: dict[str, Callable[[Snapshot], Array]] = {
    "reporter": partial(_compute_rule_ranks, ReporterRule),
    "recent": partial(_compute_rule_ranks, RecentFixersRule),
    "svm-refitted": _compute_refitted_svm_ranks,
}
"""By baseline, the function that returns `compute_fixer_ranks` of a snapshot's test rows."""
