"""The area under the ROC curve, for training pair models and for evaluating them."""

import numpy as np

from bugmill.common.arrays import Array


def compute_auc(positive_scores: Array, negative_scores: Array) -> float:
    """Return the probability that a positive example outscores a negative one. A tie counts as a half.

    The bootstrap calls this thousands of times, for which scikit-learn's `roc_auc_score` is too slow.
    """
    sorted_negatives = np.sort(negative_scores)
    lower_counts = sorted_negatives.searchsorted(positive_scores, "left")
    lower_or_equal_counts = sorted_negatives.searchsorted(positive_scores, "right")
    return float((lower_counts + lower_or_equal_counts).mean() / (2 * len(negative_scores)))
