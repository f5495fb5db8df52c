"""A trivial baseline that reads no text. A model has learned something only where it beats this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bugmill.common.arrays import Array
from bugmill.errors import NotEnoughDataError
from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.pairs.base import PairModel, compute_days_apart, read_training_pairs
from bugmill.models.rows import Pair
from bugmill.snapshot import Snapshot


@dataclass
class TimeGap(PairModel):
    """The score is 1 / (1 + log(1 + days between the filings)), or 0 without both filing times."""

    threshold: float = 0.5

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        model = cls()
        if not model.score_pairs(read_training_pairs(snapshot).pairs).any():
            raise NotEnoughDataError(
                "Model 'time-gap' requires filing dates (`created_at`); import them or choose another model."
            )
        return model, FitResult(notes=model._fit_threshold(snapshot))

    def score_pairs(self, pairs: Sequence[Pair]) -> Array:
        log_days = np.log1p([compute_days_apart(*pair) for pair in pairs])
        return np.asarray(np.nan_to_num(1 / (1 + log_days)))

    def export_state(self) -> ModelState:
        return ModelState({"threshold": self.threshold}, {})

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        return cls(state.settings["threshold"])
