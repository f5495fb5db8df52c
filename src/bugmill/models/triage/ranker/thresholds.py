"""The precision that a probability threshold reached on held-out reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from bugmill.common.arrays import Array
from bugmill.models.calibration import compute_precision_lower_bounds

_MIN_PREDICTION_COUNT = 10


@dataclass(frozen=True)
class PrecisionThresholds:
    """Descending `thresholds`, and a lower bound for the precision of the predictions that reach each."""

    thresholds: Array
    precisions: Array

    @classmethod
    def fit(cls, probabilities: Array, is_correct: Array) -> Self:
        """Fit on the probability of each held-out report's first suggestion, and whether it was the fixer."""
        return cls(*compute_precision_lower_bounds(probabilities, is_correct, _MIN_PREDICTION_COUNT))

    def get_precision(self, probability: float) -> float:
        """Return the highest precision of any threshold that `probability` reaches, or 0."""
        return float(self.precisions[self.thresholds <= probability].max(initial=0))

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        return {f"{prefix}.confidences": self.thresholds, f"{prefix}.precisions": self.precisions}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> Self:
        return cls(thresholds=arrays[f"{prefix}.confidences"], precisions=arrays[f"{prefix}.precisions"])
