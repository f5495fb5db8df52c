import numpy as np
import pytest

from bugmill.evaluation.intervals import estimate_mean, estimate_proportion, estimate_statistic

HITS = np.arange(400) < 100


def test_estimate_proportion_returns_the_wilson_interval():
    assert estimate_proportion(HITS).interval == pytest.approx((0.210, 0.295), abs=0.001)


def test_bootstrap_intervals_match_the_normal_approximation():
    assert estimate_statistic(np.mean, HITS).interval == pytest.approx((0.208, 0.292), abs=0.006)
    assert estimate_mean(HITS).interval == pytest.approx((0.208, 0.292), abs=0.006)


def test_estimate_statistic_is_deterministic():
    assert estimate_statistic(np.mean, HITS) == estimate_statistic(np.mean, HITS)


def test_estimate_statistic_of_a_constant_has_zero_width():
    assert estimate_statistic(np.mean, np.ones(5)).interval == (1, 1)
