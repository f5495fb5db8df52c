"""The arithmetic of the scoring stage."""

import numpy as np
import pytest

from bugmill.models.triage.ranker.near_ties import pool_near_ties, select_tie_ratio
from bugmill.models.triage.ranker.network import CandidateLists, ScoringNetwork
from bugmill.models.triage.ranker.thresholds import PrecisionThresholds
from bugmill.models.triage.ranker.training_set import build_training_set


def test_the_network_gradient_matches_finite_differences(ranker, snapshot):
    feature_set = ranker.feature_set
    examples = build_training_set(snapshot, ranker.index, feature_set, 30).with_reporter
    matrices, fixer_rows = zip(*(each for each in examples if each.fixer_index > 0), strict=True)
    lists = CandidateLists.concatenate(matrices, fixer_rows)
    parameters = np.random.default_rng(0).normal(size=len(ScoringNetwork(feature_set).parameters))
    _, gradient = ScoringNetwork(feature_set, parameters).compute_loss(lists)
    for indexes in np.array_split(np.arange(len(parameters)), 40):
        step = np.zeros(len(parameters))
        step[indexes] = 0.01 * np.sign(gradient[indexes])
        upper_loss, _ = ScoringNetwork(feature_set, parameters + step).compute_loss(lists)
        lower_loss, _ = ScoringNetwork(feature_set, parameters - step).compute_loss(lists)
        assert (upper_loss - lower_loss) / 2 == pytest.approx(gradient @ step, rel=0.02, abs=1e-5)


def test_precision_bounds_are_lower_with_fewer_predictions():
    probabilities = np.linspace(1, 0, 400)
    thresholds = PrecisionThresholds.fit(probabilities, probabilities > 0.5)
    assert thresholds.get_precision(0.6) > 0.98
    assert 0.44 < thresholds.get_precision(0) < 0.5
    assert 0.8 < PrecisionThresholds.fit(probabilities[:12], np.ones(12)).get_precision(1) < 0.9
    assert PrecisionThresholds.fit(probabilities[:9], np.ones(9)).get_precision(1) == 0


@pytest.mark.parametrize(("win_count", "expected"), [(12, [0.3, 0.1, 0.3]), (18, [0.2, 0.1, 0.4])])
def test_near_ties_are_pooled_unless_the_top_candidate_wins_significantly_often(win_count, expected):
    near_tie, clear_lead = np.array([0.2, 0.1, 0.4]), np.array([0.1, 0.1, 0.5])
    tie_ratio = select_tie_ratio([near_tie] * 20, [2] * win_count + [0] * (20 - win_count))
    assert pool_near_ties(near_tie, tie_ratio) == pytest.approx(expected)
    assert pool_near_ties(clear_lead, tie_ratio) == pytest.approx(clear_lead)
