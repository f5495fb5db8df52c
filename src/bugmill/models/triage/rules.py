"""Two baselines that read no text: `recent` and `reporter`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from bugmill.common.arrays import Array
from bugmill.common.timestamps import MICROSECONDS_PER_DAY, NEVER, to_microseconds
from bugmill.errors import NotEnoughDataError
from bugmill.index import EventBatch, EventLog, EventView
from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.rows import ReportAtCreation, convert_to_list
from bugmill.models.triage.base import Scores, TriageModel
from bugmill.models.triage.fixes import FIX_KIND, FIXES, build_fix_log
from bugmill.snapshot import Snapshot

_DEFAULT_HALF_LIFE_DAYS = 90
_MICROSECONDS_PER_SECOND = 10**6
_REPORTER_SCORE = 2
"""Higher than any share of the fixes, which is at most 1."""


@dataclass
class RecentFixersRule(TriageModel):
    """Scores each person by their share of the earlier fixes, with exponential time decay.

    People with equal scores are in alphabetical order.
    """

    uses_history = True

    log: EventLog
    half_life_days: float = _DEFAULT_HALF_LIFE_DAYS

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        log, _ = build_fix_log(snapshot)
        return cls(log)

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        model = cls.from_snapshot(snapshot)
        if not model.fix_count:
            raise NotEnoughDataError(
                "The snapshot has no fixed report with both `created_at` and `known_at`; "
                "import their dates or choose another model."
            )
        return model, FitResult()

    def with_history(self, snapshot: Snapshot) -> Self:
        log, _ = build_fix_log(snapshot)
        return replace(self, log=log)

    @property
    def fix_count(self) -> int:
        return len(self._all_fixes)

    def _compute_scores(self, reports: Sequence[ReportAtCreation]) -> Scores:
        people, actors = self._sorted_fixers
        log_weights = np.full((len(reports), len(people)), -np.inf)
        for report, report_weights in zip(reports, log_weights, strict=True):
            fixes = self.log.as_of(to_microseconds(report.created_at) if report.created_at else NEVER)[FIXES]
            fix_counts, last_fixes = fixes.summarize_actors(actors, np.array(FIX_KIND))
            report_weights[fix_counts > 0] = self._cumulative_log_weights[last_fixes[fix_counts > 0]]
        weights = np.exp2(log_weights - log_weights.max(1, keepdims=True, initial=0))
        # A sequential sum, so that the zeros of people who have no fix yet do not change the rounding.
        totals = weights.cumsum(1)[:, -1:].clip(1)
        return people, np.where(np.isfinite(log_weights), weights / totals, -np.inf)

    @property
    def _all_fixes(self) -> EventView:
        return self.log.as_of(NEVER)[FIXES]

    @cached_property
    def _sorted_fixers(self) -> tuple[list[str], Array]:
        """The names of all fixers in alphabetical order, and their actor ids."""
        names = self.log.get_actor_names(FIXES)
        actors = sorted(range(len(names)), key=names.__getitem__)
        return [names[actor] for actor in actors], np.array(actors, np.intp)

    @cached_property
    def _cumulative_log_weights(self) -> Array:
        """For each fix, log2 of the total weight of its fixer's fixes up to and including it.

        A weight doubles with each half-life since the first fix. Shares of such weights equal shares of
        decayed weights, but the totals do not depend on the query's time.
        """
        fixes = self._all_fixes
        log_weights = (fixes.times - fixes.times[:1]) / (MICROSECONDS_PER_DAY * self.half_life_days)
        for actor in range(fixes.actor_count):
            events = fixes.get_actor_events(actor, FIX_KIND)
            log_weights[events] = np.logaddexp2.accumulate(log_weights[events])
        return np.asarray(log_weights)

    def export_state(self) -> ModelState:
        """Fix `i` is by `people[fixers[i]]`, and became known `times[i]` seconds after 1970."""
        people, actors = self._sorted_fixers
        fixes = self._all_fixes
        arrays = {"fixers": actors.argsort()[fixes.actors], "times": fixes.times / _MICROSECONDS_PER_SECOND}
        return ModelState({"half_life_days": self.half_life_days}, {"people": people}, arrays)

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        times = np.rint(state.arrays["times"] * _MICROSECONDS_PER_SECOND).astype(np.int64)
        fixers = pa.array(state.tables["people"], pa.string()).take(state.arrays["fixers"])
        # The rule does not store which report each fix belongs to, so all share one placeholder row.
        log = EventLog([FIXES])
        log.append_reports(["placeholder"], [times.min(initial=0)])
        log.append_events(FIXES, EventBatch(times, 0, FIX_KIND, fixers))
        return cls(log, state.settings["half_life_days"])


class ReporterRule(RecentFixersRule):
    """Ranks the reporter first, and everyone else as `RecentFixersRule` does."""

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        if not any(convert_to_list(snapshot.read("train", ["reporter"]), "reporter")):
            raise NotEnoughDataError(
                "The training reports name no reporters; import that column or choose another model."
            )
        return super().fit(snapshot, options)

    def _compute_scores(self, reports: Sequence[ReportAtCreation]) -> Scores:
        fixers, fixer_scores = super()._compute_scores(reports)
        reporters = [report.reporter for report in reports if report.reporter]
        people = list(dict.fromkeys([*fixers, *reporters]))
        columns = {person: column for column, person in enumerate(people)}
        scores = np.full((len(reports), len(people)), -np.inf)
        scores[:, : len(fixers)] = fixer_scores
        for row, report in enumerate(reports):
            if report.reporter:
                scores[row, columns[report.reporter]] = _REPORTER_SCORE
        return people, scores
