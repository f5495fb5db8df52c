"""The rule that ranks the reporter first unless another candidate is far more likely."""

from collections.abc import Sequence

import numpy as np

from bugmill.common.arrays import Array
from bugmill.models.triage.ranker.candidates import REPORTER_INDEX

_DEFAULT_TIE_RATIO = 4.0
_DISABLED_TIE_RATIO = 1.0
_MIN_Z_SCORE = 2


def pool_near_ties(probabilities: Array, tie_ratio: float) -> Array:
    """Return probabilities that rank the reporter first, if the highest is below `tie_ratio` times theirs.

    Isotonic regression replaces the reporter's probability and the higher ones by their mean.
    """
    if not _is_near_tie(probabilities, tie_ratio):
        return probabilities
    from scipy.optimize import isotonic_regression

    order = np.append(REPORTER_INDEX, 1 + np.argsort(-probabilities[1:], kind="stable"))
    pooled = np.empty_like(probabilities)
    pooled[order] = isotonic_regression(probabilities[order], increasing=False).x
    return pooled


def select_tie_ratio(predictions: Sequence[Array], fixer_indexes: Sequence[int]) -> float:
    """Return the default ratio, or 1 if a sign test on held-out near ties favors the top candidate."""
    win_count = loss_count = 0
    for probabilities, fixer_index in zip(predictions, fixer_indexes, strict=True):
        if _is_near_tie(probabilities, _DEFAULT_TIE_RATIO):
            win_count += int(fixer_index == probabilities.argmax())
            loss_count += int(fixer_index == REPORTER_INDEX)
    is_significant = win_count - loss_count > _MIN_Z_SCORE * np.sqrt(win_count + loss_count)
    return _DISABLED_TIE_RATIO if is_significant else _DEFAULT_TIE_RATIO


def _is_near_tie(probabilities: Array, tie_ratio: float) -> bool:
    reporter_probability = probabilities[REPORTER_INDEX]
    return bool(reporter_probability < probabilities.max() < tie_ratio * reporter_probability)
