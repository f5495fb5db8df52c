"""Checking a triage model's claimed precision against its test predictions."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import bdtr as binomial_cdf

from bugmill.errors import FormatError
from bugmill.evaluation.metrics import compute_predicted_ranks
from bugmill.evaluation.results import PREDICTIONS_FILE

_SIGNIFICANCE_LEVEL = 0.05
_MIN_PREDICTION_COUNT = 10
_CACHED_THRESHOLD_COUNT = 64


class PrecisionGuard:
    """Raises the confidence threshold if the test predictions in `result_path` miss a requested precision.

    If there is no such directory, the model's own thresholds apply.
    """

    def __init__(self, result_path: Path) -> None:
        self.find_threshold = lru_cache(_CACHED_THRESHOLD_COUNT)(self._find_threshold)
        self._claimed_precisions = np.zeros(0)
        self._is_correct = np.zeros(0, bool)
        if result_path.is_dir():
            predictions = _read_predictions(result_path / PREDICTIONS_FILE)
            self._claimed_precisions = predictions["assured"].to_numpy()
            self._is_correct = compute_predicted_ranks(predictions)[:, 0] == 1

    def _find_threshold(self, target_precision: float) -> float | None:
        """Return the precision to request from the model in order to reach `target_precision`.

        That is `target_precision` itself, unless a one-sided binomial test rejects it. It is then the lowest
        threshold whose precision on the test set reaches `target_precision`, or None if there is none.
        """
        is_confident = self._claimed_precisions >= target_precision
        p_value = binomial_cdf(self._is_correct[is_confident].sum(), is_confident.sum(), target_precision)
        if p_value > _SIGNIFICANCE_LEVEL:
            return target_precision
        for threshold in np.unique(self._claimed_precisions[is_confident]).tolist():
            is_correct = self._is_correct[self._claimed_precisions >= threshold]
            if len(is_correct) >= _MIN_PREDICTION_COUNT and is_correct.mean() >= target_precision:
                return float(threshold)
        return None


def _read_predictions(file: Path) -> pa.Table:
    try:
        return pq.read_table(file, columns=["ranking", "fixer", "reporter", "assured"])
    except (OSError, pa.ArrowException) as error:
        raise FormatError(f"{file} is missing or damaged.") from error
