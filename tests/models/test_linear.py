import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from bugmill.models.linear import (
    compute_list_softmax,
    create_listwise_loss,
    create_logistic_loss,
    create_softmax_loss,
    fit_linear_model,
    fit_logistic_regression,
)

RANDOM = np.random.default_rng(0)
FEATURES = RANDOM.normal(size=(200, 3)) * [1, 5, 0.2]
LABELS = RANDOM.random(200) < expit(FEATURES @ [1, -0.3, 2])


def test_logistic_fit_equals_scikit_learn():
    expected = LogisticRegression(alpha=4.0, fit_intercept=False, tol=1e-9).fit(FEATURES, LABELS).coef_[0]
    weights = fit_linear_model(FEATURES, create_logistic_loss(LABELS), np.zeros(3), 4.0)
    assert weights == pytest.approx(expected, abs=1e-4)


def test_fit_respects_lower_bounds_and_per_weight_priors():
    prior_mean, precision, bounds = np.array([0, 0, 7.0]), np.array([1, 1, 1e6]), np.array([-np.inf, 0, 0])
    weights = fit_linear_model(
        FEATURES, create_logistic_loss(LABELS), prior_mean, precision, lower_bounds=bounds
    )
    assert weights[0] > 0.5
    assert weights[1:] == pytest.approx([0, 7], abs=1e-3)


def test_fit_without_rows_returns_the_prior_mean():
    assert fit_linear_model(FEATURES[:0], create_logistic_loss(LABELS[:0]), np.ones(3), 1).tolist() == [
        1,
        1,
        1,
    ]


def test_listwise_loss_and_gradient_match_the_definition():
    scores, masks = np.array([1.0, 2, 0, -1, 3]), [np.array([True, False, True]), np.array([True, False])]
    loss = create_listwise_loss(masks, np.array([1, 2]))
    first, second = softmax(scores[:3]), softmax(scores[3:])
    assert compute_list_softmax(scores, np.array([0, 3])) == pytest.approx([*first, *second])
    assert loss(scores)[0] == pytest.approx(-np.log(first[0] + first[2]) - 2 * np.log(second[0]))
    assert loss(scores)[1] == pytest.approx(approx_fprime(scores, lambda values: loss(values)[0]), abs=1e-5)


def test_softmax_loss_is_the_cross_entropy_of_each_list():
    loss = create_softmax_loss(np.array([1, 0, 0.5, 0.5, 0]), np.array([0, 2]))
    value, gradient = loss(np.log([3, 1, 1, 1, 2]))
    assert value == pytest.approx(-np.log(3 / 4) - np.log(1 / 4))
    assert gradient == pytest.approx([-0.25, 0.25, -0.25, -0.25, 0.5])


def test_logistic_regression_keeps_a_weight_with_a_narrow_prior():
    features, labels = np.ones((400, 2)), np.arange(400) % 4 > 0
    weights = fit_logistic_regression(features, labels, np.array([0.0, 2.0]), np.array([100, 1e-4]))
    assert weights == pytest.approx([np.log(3) - 2, 2], abs=1e-3)
