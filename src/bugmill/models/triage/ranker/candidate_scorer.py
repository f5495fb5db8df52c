"""Calibrated probabilities for the candidates, given that the reporter does not fix the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from bugmill.common.arrays import Array
from bugmill.models.calibration import fit_inverse_temperature
from bugmill.models.linear import fit_logistic_regression
from bugmill.models.triage.ranker.candidates import REPORTER_INDEX
from bugmill.models.triage.ranker.feature_set import FeatureSet
from bugmill.models.triage.ranker.features import FeatureMatrix
from bugmill.models.triage.ranker.network import CandidateLists, ScoringNetwork
from bugmill.models.triage.ranker.training_set import NOT_A_CANDIDATE, TrainingExample

_CONCENTRATION_FLOOR = 0.01


class CandidateScores(NamedTuple):
    """`probabilities` omit the reporter.

    `reporter_margin` is the reporter's logit minus the log-sum-exp of the other candidates' logits.
    """

    probabilities: Array
    reporter_margin: float


@dataclass(frozen=True)
class CandidateScorer:
    """A temperature-scaled softmax of the network's scores, times the recall of candidate generation.

    The recall is the probability that the fixer is a candidate. It is a logistic regression with
    `recall_weights` on how concentrated the softmax is.
    """

    network: ScoringNetwork
    inverse_temperature: float
    recall_weights: Array

    @classmethod
    def fit(
        cls, feature_set: FeatureSet, training: Sequence[TrainingExample], holdout: Sequence[TrainingExample]
    ) -> Self:
        """Fit the network on `training`, and calibrate it on `holdout`."""
        network = _fit_network(ScoringNetwork(feature_set), training)
        inverse_temperature = 1.0
        if lists := _concatenate_lists(holdout):
            scores = network.compute_scores(lists)
            inverse_temperature = fit_inverse_temperature(scores, lists.starts, lists.fixer_indexes)

        config = feature_set.config["recall_model"]
        scorer = cls(network, inverse_temperature, np.array(config["prior_weights"]))
        examples = [example for example in holdout if not example.is_self_fix]
        softmaxes = [scorer._compute_softmax(example.features).probabilities for example in examples]
        recall_weights = fit_logistic_regression(
            np.array([scorer._compute_recall_features(softmax) for softmax in softmaxes]),
            np.array([example.fixer_index != NOT_A_CANDIDATE for example in examples]),
            prior_mean=scorer.recall_weights,
            prior_std=np.array(config["prior_stds"]),
        )
        return replace(scorer, recall_weights=recall_weights)

    def refit_network(self, examples: Sequence[TrainingExample]) -> Self:
        """Continue training the network on `examples`, and keep the calibration."""
        return replace(self, network=_fit_network(self.network, examples))

    def predict(self, features: FeatureMatrix) -> CandidateScores:
        softmax, reporter_margin = self._compute_softmax(features)
        recall = expit(self._compute_recall_features(softmax) @ self.recall_weights)
        return CandidateScores(softmax * recall, reporter_margin)

    def _compute_softmax(self, features: FeatureMatrix) -> CandidateScores:
        logits = self.network.compute_scores(features) * self.inverse_temperature
        reporter_logit, other_logits = logits[REPORTER_INDEX], logits[1:]
        log_total = np.logaddexp.reduce(other_logits) if len(other_logits) else reporter_logit
        return CandidateScores(np.exp(other_logits - log_total), float(reporter_logit - log_total))

    def _compute_recall_features(self, softmax: Array) -> Array:
        """Return an intercept, and the centered log of the sum of squared probabilities."""
        center = self.network.feature_set.config["recall_model"]["concentration_center"]
        return np.array([1, np.log(softmax @ softmax + _CONCENTRATION_FLOOR) - center])

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        return {
            f"{prefix}.moves": self.network.parameters,
            f"{prefix}.sharpness": np.array(self.inverse_temperature),
            f"{prefix}.listed": self.recall_weights,
        }

    @classmethod
    def from_arrays(cls, feature_set: FeatureSet, arrays: Mapping[str, Array], prefix: str) -> Self:
        return cls(
            network=ScoringNetwork(feature_set, parameters=arrays[f"{prefix}.moves"]),
            inverse_temperature=float(arrays[f"{prefix}.sharpness"]),
            recall_weights=arrays[f"{prefix}.listed"],
        )


def _concatenate_lists(examples: Sequence[TrainingExample]) -> CandidateLists | None:
    """Return the lists whose fixer is a candidate other than the reporter, or None if there is none."""
    usable = [each for each in examples if each.fixer_index not in (REPORTER_INDEX, NOT_A_CANDIDATE)]
    if not usable:
        return None
    return CandidateLists.concatenate(
        [each.features for each in usable], [each.fixer_index for each in usable]
    )


def _fit_network(network: ScoringNetwork, examples: Sequence[TrainingExample]) -> ScoringNetwork:
    lists = _concatenate_lists(examples)
    return network.fit(lists) if lists else network
