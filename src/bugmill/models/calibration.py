"""Turning scores into probabilities, and choosing decision thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bugmill.common.arrays import Array
from bugmill.models.linear import compute_list_softmax, create_logistic_loss, fit_linear_model

CALIBRATION_DEPTH = 20
"""How many top scores of a ranking `PlattCalibration` is fitted on, and measures a margin against."""

_WEIGHT_PRIOR_PRECISION = 4.0
_BIAS_PRIOR_PRECISION = 0.1
_MIN_COMPETITOR_ODDS = 1e-4
_INVERSE_TEMPERATURE_BOUNDS = (0.3, 3)
_INVERSE_TEMPERATURE_PRIOR_STD = 0.3
_PRECISION_BOUND_ALPHA = 0.05


@dataclass(frozen=True)
class PlattCalibration:
    """Platt scaling for a ranking: a logistic function of an item's score, margin and rank.

    Scores should be on about the scale of logits. The weights are never negative, so probabilities keep the
    order of the scores.
    """

    weights: tuple[float, ...] = (0.3, 0.3, 0.7)
    bias: float = -6.0

    def predict_probabilities(self, scores: Array) -> Array:
        """Return each item's probability of being relevant. `scores` are in descending order."""
        from scipy.special import expit

        return np.asarray(expit(_compute_rank_features(scores) @ np.array(self.weights) + self.bias))

    def refit(self, rankings: Sequence[tuple[Array, Array]]) -> Self:
        """Fit on (descending scores, relevance mask) pairs, with the current weights as the prior mean."""
        features = np.concatenate(
            [_compute_rank_features(scores)[:CALIBRATION_DEPTH] for scores, _ in rankings]
        )
        labels = np.concatenate([is_relevant[:CALIBRATION_DEPTH] for _, is_relevant in rankings])
        # After centering, the intercept is the logit of a typical relevant item, which is near 0.
        center = features[labels].mean(0)
        weight_count = len(self.weights)
        *weights, intercept = fit_linear_model(
            np.column_stack([features - center, np.ones(len(features))]),
            create_logistic_loss(labels),
            prior_mean=np.append(self.weights, 0),
            prior_precision=np.append(np.full(weight_count, _WEIGHT_PRIOR_PRECISION), _BIAS_PRIOR_PRECISION),
            lower_bounds=np.append(np.zeros(weight_count), -np.inf),
        ).tolist()
        return type(self)(tuple(weights), intercept - float(center @ weights))


def _compute_rank_features(scores: Array) -> Array:
    """Return each item's score, its margin over the log-sum-exp of the other top items, and -log(rank)."""
    odds = np.exp(scores - scores[0])
    positions = np.arange(len(scores))
    competitor_odds = odds[:CALIBRATION_DEPTH].sum() - np.where(positions < CALIBRATION_DEPTH, odds, 0)
    margins = scores - scores[0] - np.log(competitor_odds.clip(0) + _MIN_COMPETITOR_ODDS)
    if len(scores) < CALIBRATION_DEPTH:
        # A large margin in a short ranking only reflects a lack of competitors.
        margins = margins.clip(max=0)
    return np.column_stack([scores, margins, -np.log1p(positions)])


def fit_inverse_temperature(scores: Array, starts: Array, target_indexes: Array) -> float:
    """Return the factor for `scores` that temperature scaling finds, under a Gaussian prior around 1.

    List `i` begins at `scores[starts[i]]`, and `target_indexes[i]` is the index of its correct item.
    """
    from scipy.optimize import minimize_scalar

    def compute_loss(factor: float) -> float:
        log_loss = -np.log(compute_list_softmax(factor * scores, starts)[starts + target_indexes]).sum()
        return float(log_loss + ((factor - 1) / _INVERSE_TEMPERATURE_PRIOR_STD) ** 2 / 2)

    return float(minimize_scalar(compute_loss, bounds=_INVERSE_TEMPERATURE_BOUNDS).x)


def compute_precision_lower_bounds(
    confidences: Array, is_correct: Array, min_count: int
) -> tuple[Array, Array]:
    """Return descending confidence thresholds, and a lower bound for the precision at or above each.

    The bound is the one-sided 95% Jeffreys bound. Thresholds that fewer than `min_count` predictions reach
    are left out.
    """
    from scipy.special import betaincinv

    negated_thresholds, groups = np.unique(-confidences, return_inverse=True)
    counts, correct_counts = np.bincount(groups).cumsum(), np.bincount(groups, is_correct).cumsum()
    bounds = betaincinv(correct_counts + 0.5, counts - correct_counts + 0.5, _PRECISION_BOUND_ALPHA)
    return -negated_thresholds[counts >= min_count], bounds[counts >= min_count]


def find_best_f1_threshold(labels: ArrayLike, scores: ArrayLike) -> float:
    """Return the threshold with the highest F1, midway between two scores so that rounding cannot matter."""
    distinct_scores, groups = np.unique(np.asarray(scores, float), return_inverse=True)
    predicted_counts = np.bincount(groups)[::-1].cumsum()[::-1]
    true_positive_counts = np.bincount(groups, np.asarray(labels, float))[::-1].cumsum()[::-1]
    positive_count = true_positive_counts[0]
    best = int(np.argmax(true_positive_counts / (predicted_counts + positive_count)))
    next_lower_score = distinct_scores[best - 1] if best else 0
    return float((distinct_scores[best] + next_lower_score) / 2)
