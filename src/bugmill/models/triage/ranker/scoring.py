"""Stage 3, scoring: the probability that each candidate, including the reporter, fixes the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

import numpy as np
from scipy.special import expit

from bugmill.common.arrays import Array
from bugmill.models.linear import fit_logistic_regression
from bugmill.models.triage.ranker.candidate_scorer import CandidateScorer, CandidateScores
from bugmill.models.triage.ranker.candidates import REPORTER_INDEX
from bugmill.models.triage.ranker.feature_set import FeatureSet
from bugmill.models.triage.ranker.features import FeatureMatrix
from bugmill.models.triage.ranker.near_ties import pool_near_ties, select_tie_ratio
from bugmill.models.triage.ranker.thresholds import PrecisionThresholds
from bugmill.models.triage.ranker.training_set import TrainingExample, TrainingSet

_HOLDOUT_FRACTION = 0.3

Examples = Sequence[TrainingExample]


class ReporterMode(Enum):
    """How a prediction treats the reporter. Each mode has its own precision thresholds."""

    INCLUDED = auto()
    EXCLUDED = auto()
    """The reporter is assumed not to fix the report."""
    UNKNOWN = auto()
    """The report names no reporter."""


_STORED_THRESHOLD_PREFIXES = {
    ReporterMode.INCLUDED: "for_all",
    ReporterMode.EXCLUDED: "for_others",
    ReporterMode.UNKNOWN: "for_anyone",
}


@dataclass(frozen=True)
class FixerProbabilityModel:
    """P(reporter) is a logistic regression with `self_fix_weights`. `scorer` divides the remainder.

    `scorer_without_reporter` scores the reports that name no reporter. For `tie_ratio`, see `pool_near_ties`.
    """

    scorer: CandidateScorer
    scorer_without_reporter: CandidateScorer
    self_fix_weights: Array
    tie_ratio: float
    thresholds: Mapping[ReporterMode, PrecisionThresholds]

    def predict(self, features: FeatureMatrix, mode: ReporterMode) -> Array:
        """Return each candidate's probability. The sum is below 1: the fixer may not be a candidate."""
        scorer = self.scorer_without_reporter if mode is ReporterMode.UNKNOWN else self.scorer
        scores = scorer.predict(features)
        if mode is not ReporterMode.INCLUDED:
            return _combine_probabilities(0, scores)
        self_fix_probability = expit(_compute_self_fix_features(features, scores) @ self.self_fix_weights)
        return pool_near_ties(_combine_probabilities(self_fix_probability, scores), self.tie_ratio)

    @classmethod
    def fit(cls, feature_set: FeatureSet, training_set: TrainingSet) -> Self:
        """Fit on the earlier examples, calibrate on the latest, and then refit the weights on all."""
        examples = training_set.with_reporter or training_set.without_reporter
        training, holdout = _split_holdout(examples)
        scorer = CandidateScorer.fit(feature_set, training, holdout)
        final_scorer = scorer.refit_network(examples)

        masked_training, masked_holdout = _split_holdout(training_set.without_reporter)
        masked_scorer, final_masked_scorer = scorer, final_scorer
        if training_set.with_reporter:
            masked_scorer = CandidateScorer.fit(feature_set, masked_training, masked_holdout)
            final_masked_scorer = masked_scorer.refit_network(training_set.without_reporter)

        self_fix_weights, predictions = _fit_self_fix_model(feature_set, scorer, training_set.with_reporter)
        _, reporter_holdout = _split_holdout(training_set.with_reporter)
        tie_ratio = select_tie_ratio(predictions, [example.fixer_index for example in reporter_holdout])
        pooled_predictions = [pool_near_ties(each, tie_ratio) for each in predictions]

        fixed_by_others = [example for example in holdout if not example.is_self_fix]
        thresholds = {
            ReporterMode.INCLUDED: _fit_thresholds(pooled_predictions, reporter_holdout),
            ReporterMode.EXCLUDED: _fit_scorer_thresholds(scorer, fixed_by_others),
            ReporterMode.UNKNOWN: _fit_scorer_thresholds(masked_scorer, masked_holdout),
        }
        return cls(final_scorer, final_masked_scorer, self_fix_weights, tie_ratio, thresholds)

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"own": self.self_fix_weights, "margin": np.array(self.tie_ratio)}
        arrays |= self.scorer.to_arrays("others")
        arrays |= self.scorer_without_reporter.to_arrays("anyone")
        for mode, prefix in _STORED_THRESHOLD_PREFIXES.items():
            arrays |= self.thresholds[mode].to_arrays(prefix)
        return arrays

    @classmethod
    def from_arrays(cls, feature_set: FeatureSet, arrays: Mapping[str, Array]) -> Self:
        return cls(
            scorer=CandidateScorer.from_arrays(feature_set, arrays, "others"),
            scorer_without_reporter=CandidateScorer.from_arrays(feature_set, arrays, "anyone"),
            self_fix_weights=arrays["own"],
            tie_ratio=float(arrays["margin"]),
            thresholds={
                mode: PrecisionThresholds.from_arrays(arrays, prefix)
                for mode, prefix in _STORED_THRESHOLD_PREFIXES.items()
            },
        )


def _split_holdout(examples: Examples) -> tuple[Examples, Examples]:
    """Return the earlier examples, and the latest `_HOLDOUT_FRACTION`."""
    training_count = len(examples) - int(_HOLDOUT_FRACTION * len(examples))
    return examples[:training_count], examples[training_count:]


def _combine_probabilities(self_fix_probability: float, scores: CandidateScores) -> Array:
    return np.append(self_fix_probability, (1 - self_fix_probability) * scores.probabilities)


def _compute_self_fix_features(features: FeatureMatrix, scores: CandidateScores) -> Array:
    """Return an intercept, the reporter's margin, the self-fix log odds and the reporter's features."""
    margin = scores.reporter_margin - features.feature_set.config["self_fix_model"]["margin_center"]
    return np.concatenate([[1, margin], features.self_fix_log_odds, features.person_features[REPORTER_INDEX]])


def _get_self_fix_prior(feature_set: FeatureSet) -> tuple[Array, Array]:
    """Return the means and standard deviations of the weights for `_compute_self_fix_features`."""
    config = feature_set.config["self_fix_model"]
    person_means = np.zeros(len(feature_set.person_prior_weights))
    means = np.concatenate(
        [[0, config["margin_prior_weight"]], feature_set.self_fix_prior_weights, person_means]
    )
    stds = np.append(config["intercept_prior_std"], np.full(len(means) - 1, config["prior_std"]))
    return means, stds


def _fit_self_fix_model(
    feature_set: FeatureSet, scorer: CandidateScorer, examples: Examples
) -> tuple[Array, list[Array]]:
    """Return the weights from all `examples`, and out-of-sample candidate probabilities for their holdout."""
    scores = [scorer.predict(example.features) for example in examples]
    inputs = np.array(list(map(_compute_self_fix_features, (each.features for each in examples), scores)))
    labels = np.array([example.is_self_fix for example in examples])
    prior_mean, prior_std = _get_self_fix_prior(feature_set)

    training_count = len(_split_holdout(examples)[0])
    weights = fit_logistic_regression(inputs[:training_count], labels[:training_count], prior_mean, prior_std)
    holdout_predictions = [
        _combine_probabilities(expit(inputs[index] @ weights), scores[index])
        for index in range(training_count, len(examples))
    ]
    return fit_logistic_regression(inputs, labels, prior_mean, prior_std), holdout_predictions


def _fit_scorer_thresholds(scorer: CandidateScorer, examples: Examples) -> PrecisionThresholds:
    predictions = [_combine_probabilities(0, scorer.predict(example.features)) for example in examples]
    return _fit_thresholds(predictions, examples)


def _fit_thresholds(predictions: Sequence[Array], examples: Examples) -> PrecisionThresholds:
    top_indexes = np.array([probabilities.argmax() for probabilities in predictions])
    is_correct = top_indexes == np.array([example.fixer_index for example in examples])
    return PrecisionThresholds.fit(
        np.array([probabilities.max() for probabilities in predictions]), is_correct
    )
