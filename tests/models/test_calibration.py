import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn.metrics import f1_score

from bugmill.models.calibration import (
    PlattCalibration,
    compute_precision_lower_bounds,
    find_best_f1_threshold,
    fit_inverse_temperature,
)


def test_platt_calibration_recovers_known_probabilities():
    random, expected = np.random.default_rng(0), PlattCalibration((0.8, 0.2, 0.5), -4.0)
    score_lists = [np.sort(random.normal(random.normal(), 2, 25))[::-1] for _ in range(1500)]
    rankings = [
        (scores, random.random(25) < expected.predict_probabilities(scores)) for scores in score_lists
    ]
    fitted = PlattCalibration().refit(rankings)
    for scores in score_lists[:20]:
        assert fitted.predict_probabilities(scores) == pytest.approx(
            expected.predict_probabilities(scores), abs=0.06
        )


def test_temperature_scaling_recovers_a_known_factor():
    random = np.random.default_rng(0)
    scores = random.normal(size=(3000, 4))
    target_indexes = (2 * scores + random.gumbel(size=scores.shape)).argmax(1)
    assert fit_inverse_temperature(
        scores.ravel(), np.arange(0, scores.size, 4), target_indexes
    ) == pytest.approx(2, abs=0.15)


def test_precision_lower_bounds_are_jeffreys_bounds():
    confidences, is_correct = np.array([0.5, 0.9, 0.7, 0.7]), np.array([False, True, True, False])
    thresholds, bounds = compute_precision_lower_bounds(confidences, is_correct, min_count=2)
    assert thresholds.tolist() == [0.7, 0.5]
    assert bounds == pytest.approx([beta.ppf(0.05, 2.5, 1.5), beta.ppf(0.05, 2.5, 2.5)])


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0.2, 0.5, 0.7, 1])), max_size=12))
def test_best_f1_threshold_is_optimal(rows):
    labels, scores = map(np.array, zip((True, 0.5), *rows, strict=True))
    best_f1 = max(f1_score(labels, scores >= threshold) for threshold in set(scores))
    assert f1_score(labels, scores >= find_best_f1_threshold(labels, scores)) == pytest.approx(best_f1)
