"""CNN-DA of Guo et al. (2020): a CNN on stemmed words, weighted by the developers' recent activity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.nn.trainer import Schedule
from bugmill.models.rows import ReportAtCreation, read_triage_rows
from bugmill.models.triage.base import Scores
from bugmill.models.triage.cnn import Cnn, CnnSettings
from bugmill.models.triage.rules import RecentFixersRule
from bugmill.snapshot import Snapshot
from bugmill.text.tokens import Tokenizer

_CANDIDATE_EXPONENTS = (0, 0.25, 0.5, 1, 2)
_SHARE_SMOOTHING = 1e-3
"""Added to every share of recent fixes, so that inactive people keep a nonzero score."""


@dataclass
class CnnDa(Cnn):
    """A score is the softmax probability times the person's share of recent fixes ** `activity_exponent`."""

    uses_history = True
    presets = {}  # noqa: RUF012
    defaults = CnnSettings(
        tokenizer=Tokenizer(max_tokens=500, drop_stop_words=True, clean=True),
        stem=True,
        dimensions=200,
        dropout=0.5,
        schedule=Schedule(epochs=20, max_learning_rate=2e-3, decay_epochs=5, batch_size=50),
    )

    activity: RecentFixersRule | None = None
    activity_exponent: float = 0

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        model, result = super().fit(snapshot, options)
        model.activity = RecentFixersRule.from_snapshot(snapshot)
        if not model.activity.fix_count:
            note = "The snapshot does not say when reports were fixed, so `cnn-da` ran without activity."
            return model, replace(result, notes=(*result.notes, note))
        model.activity_exponent = model._select_activity_exponent(*read_triage_rows(snapshot, "valid"))
        return model, result

    def with_history(self, snapshot: Snapshot) -> Self:
        return replace(self, activity=RecentFixersRule.from_snapshot(snapshot))

    def _select_activity_exponent(self, reports: list[ReportAtCreation], fixers: list[str]) -> float:
        """Return the candidate exponent with the highest mean reciprocal rank on the validation `reports`."""
        if not reports:
            return _CANDIDATE_EXPONENTS[0]
        _, text_scores = super()._compute_scores(reports)
        activity_shares = self._compute_activity_shares(reports)
        is_fixer = np.array(fixers, object)[:, None] == np.array(self.people, object)

        def sum_reciprocal_ranks(exponent: float) -> float:
            scores = text_scores * activity_shares**exponent
            ranks = (scores[is_fixer.any(1)] >= scores[is_fixer][:, None]).sum(1)
            return float((1 / ranks).sum())

        return max(_CANDIDATE_EXPONENTS, key=sum_reciprocal_ranks)

    def _compute_activity_shares(self, reports: Sequence[ReportAtCreation]) -> NDArray[np.floating[Any]]:
        """Return each person's smoothed share of the recent fixes, with a row per report."""
        rows = []
        for ranking in self.activity.rank(reports, None) if self.activity else []:
            shares = dict(zip(ranking.people, ranking.scores, strict=True))
            rows.append([_SHARE_SMOOTHING + shares.get(person, 0) for person in self.people])
        return np.array(rows)

    def _compute_scores(self, reports: Sequence[ReportAtCreation]) -> Scores:
        people, scores = super()._compute_scores(reports)
        if self.activity_exponent:
            scores = scores * self._compute_activity_shares(reports) ** self.activity_exponent
        return people, scores

    def export_state(self) -> ModelState:
        network_state = super().export_state()
        activity = self.activity.export_state() if self.activity else ModelState({}, {})
        return ModelState(
            network_state.settings
            | {"activity_weight": self.activity_exponent, "activity": activity.settings},
            network_state.tables | {"activity": activity.tables},
            network_state.arrays | {f"activity.{name}": array for name, array in activity.arrays.items()},
        )

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        arrays = dict(state.arrays)
        activity_arrays = {name: arrays.pop(f"activity.{name}") for name in ("fixers", "times")}
        model = super().restore(replace(state, arrays=arrays), device)
        model.activity = RecentFixersRule.restore(
            ModelState(state.settings["activity"], state.tables["activity"], activity_arrays), device
        )
        model.activity_exponent = state.settings["activity_weight"]
        return model
