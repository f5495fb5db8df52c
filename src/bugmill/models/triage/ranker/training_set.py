"""Training examples: fixed reports, each with the features that it had when it was filed."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bugmill.common import progress
from bugmill.common.arrays import Array
from bugmill.common.timestamps import NEVER, to_microseconds
from bugmill.errors import NotEnoughDataError
from bugmill.index import EventView
from bugmill.models.rows import ReportAtCreation, convert_report_rows, find_indexes
from bugmill.models.triage.fixes import FIXES
from bugmill.models.triage.ranker.candidates import REPORTER_INDEX, generate_candidates
from bugmill.models.triage.ranker.components import ComponentExample, extract_component_features
from bugmill.models.triage.ranker.feature_set import FeatureSet
from bugmill.models.triage.ranker.features import FeatureMatrix, extract_features
from bugmill.models.triage.ranker.index import COMPONENTS, TriageIndex
from bugmill.models.triage.ranker.query import Query
from bugmill.snapshot import FILED, Snapshot

NOT_A_CANDIDATE = -1

_MAX_DERIVED_EXAMPLES = 1000
"""The number of latest reports that also give an example without the reporter, and one for the component."""
_FIELD_MASKS: tuple[dict[str, Any], ...] = (
    {"reporter": ""},
    {"reporter": "", "components": (), "project": ""},
    {"reporter": "", "components": (), "project": "", "description": ""},
)
"""Examples without the reporter use these in turn, to resemble the partial reports that users type."""


class TrainingExample(NamedTuple):
    """`fixer_index` is the fixer's row in `features`, or `NOT_A_CANDIDATE`."""

    features: FeatureMatrix
    fixer_index: int

    @property
    def is_self_fix(self) -> bool:
        return self.fixer_index == REPORTER_INDEX


@dataclass(frozen=True)
class TrainingSet:
    """Each list is in filing order."""

    with_reporter: list[TrainingExample] = field(default_factory=list)
    without_reporter: list[TrainingExample] = field(default_factory=list)
    components: list[ComponentExample] = field(default_factory=list)


def build_training_set(
    snapshot: Snapshot, index: TriageIndex, feature_set: FeatureSet, max_report_count: int
) -> TrainingSet:
    """Return examples from the latest reports whose fix was known before the snapshot's test period."""
    labels = index.log.as_of(to_microseconds(snapshot.test_from) if snapshot.test_from else NEVER)
    rows, fixers = _select_latest_fixed(labels[FIXES], max_report_count)
    if not rows:
        raise NotEnoughDataError("No report was fixed before the test period; add reports.")
    reports = _read_reports(snapshot, [index.log.keys[row] for row in rows])
    first_derived_row = rows[-_MAX_DERIVED_EXAMPLES:][0]

    training_set = TrainingSet()
    with progress.track_step("Extracting features", len(rows)) as step:
        for row, report, fixer in zip(rows, reports, fixers, strict=True):
            query = Query(index, report)
            examples = training_set.with_reporter if report.reporter else training_set.without_reporter
            examples.append(_create_example(query, feature_set, fixer))
            if row >= first_derived_row and report.reporter:
                masked_query = Query(index, replace(report, **_FIELD_MASKS[row % len(_FIELD_MASKS)]))
                training_set.without_reporter.append(_create_example(masked_query, feature_set, fixer))
            if row >= first_derived_row and report.components:
                events, _ = labels[COMPONENTS].get_report_events(np.array([row]))
                features = extract_component_features(query, feature_set)
                training_set.components.append(ComponentExample(features, labels[COMPONENTS].actors[events]))
            step.advance()
    return training_set


def _select_latest_fixed(fixes: EventView, count: int) -> tuple[list[int], list[str]]:
    """Return the ascending rows of the last `count` reports that have a fix, and their fixers."""
    events: Array = fixes.rows.argsort()[-count:]
    return fixes.rows[events].tolist(), fixes.get_actor_names(fixes.actors[events].tolist())


def _read_reports(snapshot: Snapshot, keys: list[str]) -> list[ReportAtCreation]:
    table = snapshot.read("reports", FILED.names)
    return convert_report_rows(table.take(find_indexes(pa.array(keys), table["key"].combine_chunks())))


def _create_example(query: Query, feature_set: FeatureSet, fixer: str) -> TrainingExample:
    candidates = generate_candidates(query, feature_set)
    features = extract_features(candidates, feature_set)
    fixer_index = candidates.names.index(fixer) if fixer in candidates.names else NOT_A_CANDIDATE
    return TrainingExample(features.to_sparse(), fixer_index)
