"""Linear models with a Gaussian prior, and their losses."""

from collections.abc import Callable, Sequence

import numpy as np

from bugmill.common.arrays import Array

Loss = Callable[[Array], tuple[float, Array]]
"""A function from the scores of all rows to the summed loss and its gradient with respect to each score."""

_MIN_FEATURE_SCALE = 0.05
_MIN_EXPONENT = -600
"""Keeps `exp` above zero, so that the logarithm of any item's probability is finite."""


def fit_linear_model(
    features: Array,
    loss: Loss,
    prior_mean: Array,
    prior_precision: Array | float,
    *,
    lower_bounds: Array | None = None,
) -> Array:
    """Return the maximum a posteriori weights for the columns of `features`, by L-BFGS-B.

    It minimizes `loss(features @ weights) + sum(prior_precision * (weights - prior_mean) ** 2) / 2`.
    `prior_precision` is the L2 strength, 1 / variance, of all weights or of each. Without rows, the result
    is `prior_mean`.
    """
    from scipy.optimize import Bounds, minimize

    if not len(features):
        return prior_mean
    # Optimizing the weights of standardized features takes far fewer iterations.
    scales = features.std(0, dtype=float) + _MIN_FEATURE_SCALE

    def compute_objective(scaled_weights: Array) -> tuple[float, Array]:
        weights = scaled_weights / scales
        value, score_gradient = loss(features @ weights.astype(features.dtype))
        offsets = weights - prior_mean
        prior_gradient = prior_precision * offsets
        gradient = score_gradient.astype(features.dtype) @ features + prior_gradient
        return value + prior_gradient @ offsets / 2, gradient / scales

    bounds = None if lower_bounds is None else Bounds(lower_bounds * scales)
    result = minimize(compute_objective, prior_mean * scales, jac=True, method="L-BFGS-B", bounds=bounds)
    return np.asarray(result.x / scales)


def create_logistic_loss(labels: Array, sample_weights: Array | float = 1.0) -> Loss:
    """Return the binary cross-entropy of logits, for `labels` of 0 or 1."""
    from scipy.special import expit

    def compute_loss(scores: Array) -> tuple[float, Array]:
        losses = sample_weights * (np.logaddexp(0, scores) - labels * scores)
        return float(losses.sum()), sample_weights * (expit(scores) - labels)

    return compute_loss


def create_listwise_loss(relevance_masks: Sequence[Array], list_weights: Array | float = 1.0) -> Loss:
    """Return the listwise softmax loss, -log(total probability of a list's relevant items).

    `relevance_masks` holds one boolean array per list, each with at least one True. The scores of all lists
    are concatenated in the same order.
    """
    is_relevant = np.concatenate(relevance_masks)
    sizes = np.array([len(mask) for mask in relevance_masks])
    starts = sizes.cumsum() - sizes

    def compute_loss(scores: Array) -> tuple[float, Array]:
        odds = _exponentiate_lists(scores, starts, sizes)
        totals, relevant_totals = np.add.reduceat(odds, starts), np.add.reduceat(odds * is_relevant, starts)
        scales, relevant_scales = list_weights / totals, list_weights / relevant_totals
        gradient = odds * (scales.repeat(sizes) - is_relevant * relevant_scales.repeat(sizes))
        return float((list_weights * np.log(totals / relevant_totals)).sum()), gradient

    return compute_loss


def compute_list_softmax(scores: Array, starts: Array) -> Array:
    """Return the softmax within each list. List `i` begins at `scores[starts[i]]`, and is not empty."""
    sizes = np.diff(starts, append=len(scores))
    odds = _exponentiate_lists(scores, starts, sizes)
    return np.asarray(odds / np.add.reduceat(odds, starts).repeat(sizes))


def _exponentiate_lists(scores: Array, starts: Array, sizes: Array) -> Array:
    """Return exp(score - the highest score of its list), in double precision."""
    shifted_scores = scores - np.maximum.reduceat(scores, starts).repeat(sizes)
    return np.asarray(np.exp(shifted_scores.clip(_MIN_EXPONENT), dtype=float))


def create_softmax_loss(targets: Array, starts: Array) -> Loss:
    """Return the cross-entropy between each list's softmax and its `targets`, which sum to 1 in each list.

    List `i` begins at index `starts[i]` of both the scores and `targets`.
    """

    def compute_loss(scores: Array) -> tuple[float, Array]:
        probabilities = compute_list_softmax(scores, starts)
        return float(-targets @ np.log(probabilities)), probabilities - targets

    return compute_loss


def fit_logistic_regression(features: Array, labels: Array, prior_mean: Array, prior_std: Array) -> Array:
    """Return the maximum a posteriori weights under independent Gaussian priors. No intercept is added."""
    if not len(labels):
        return prior_mean
    # Weights are optimized in units of their prior standard deviation.
    weights = fit_linear_model(features * prior_std, create_logistic_loss(labels), prior_mean / prior_std, 1)
    return np.asarray(weights * prior_std)
