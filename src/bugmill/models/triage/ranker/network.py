"""The scoring network: a linear model plus one hidden layer, trained with a listwise softmax loss.

    pools  = vote_shares @ pooling_weights.T
    inputs = [log(pools), person_features]
    score  = inputs @ linear + tanh(inputs @ hidden) @ output

A *pool* is a weighted mean of vote shares: one over all columns, and one over each family's. Its weights are
a softmax of log weights, each the sum of a prior and the column's few `VoteColumn.factors`. Sharing factors
between columns lets a few hundred examples train hundreds of weights. Gradients are written out, so that
training needs no torch.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from bugmill.common.arrays import Array
from bugmill.index.arrays import sizes_to_offsets
from bugmill.models.linear import compute_list_softmax
from bugmill.models.triage.ranker.candidates import REPORTER_INDEX
from bugmill.models.triage.ranker.feature_set import FeatureSet
from bugmill.models.triage.ranker.features import FeatureMatrix

_POOL_OF_ALL_FAMILIES = "all"
_POOL_FLOOR = np.float32(1e-3)
"""Added to a pool, so that its logarithm is finite."""
_POOL_CENTER = np.float32(1e-2)
"""The value of a pool whose input is 0."""
_MAX_ITERATIONS = 25


class CandidateLists(NamedTuple):
    """The feature rows of several queries without their reporters, concatenated.

    List `i` begins at row `starts[i]`, and its fixer is row `starts[i] + fixer_indexes[i]`.
    """

    vote_shares: Any
    person_features: Array
    starts: Array
    fixer_indexes: Array

    @classmethod
    def concatenate(cls, matrices: Sequence[FeatureMatrix], fixer_rows: Sequence[int]) -> Self:
        """`matrices` have sparse vote shares, and `fixer_rows` are rows of them other than the reporter's."""
        sizes = np.array([len(matrix) for matrix in matrices])
        rows = np.delete(np.arange(sizes.sum()), sizes_to_offsets(sizes)[:-1] + REPORTER_INDEX)
        return cls(
            vote_shares=sparse.vstack([matrix.vote_shares for matrix in matrices], "csr")[rows],
            person_features=np.concatenate([matrix.person_features for matrix in matrices])[rows],
            starts=sizes_to_offsets(sizes - 1)[:-1],
            fixer_indexes=np.array(fixer_rows) - 1,
        )


class _Layers(NamedTuple):
    """One array for each group of weights. A stored parameter vector has the groups in this order."""

    vote_factors: Array
    linear: Array
    hidden: Array
    output: Array


class _Prior(NamedTuple):
    """The weights' prior `means` and `stds` by layer, and which vote columns each pool has."""

    means: _Layers
    stds: tuple[float, ...]
    pool_masks: Array


class _Activations(NamedTuple):
    pools: Array
    inputs: Array
    hidden: Array
    scores: Array


class ScoringNetwork:
    """`parameters` has each weight's offset from its prior mean, in prior standard deviations."""

    def __init__(self, feature_set: FeatureSet, parameters: Array | None = None) -> None:
        """Without `parameters`, all weights are at their prior means."""
        self.feature_set, self._prior = feature_set, _create_prior(feature_set)
        sizes = [means.size for means in self._prior.means]
        self.parameters = np.zeros(sum(sizes)) if parameters is None else parameters
        offsets = np.split(self.parameters, np.cumsum(sizes)[:-1])
        layers = [
            (means + std * offset.reshape(means.shape)).astype(np.float32)
            for means, std, offset in zip(self._prior.means, self._prior.stds, offsets, strict=True)
        ]
        self._weights = _Layers(*layers)
        factor_sums = self._weights.vote_factors @ feature_set.vote_factors.T
        log_weights = np.where(
            self._prior.pool_masks, feature_set.vote_prior_log_weights + factor_sums, -np.inf
        )
        self._pooling_weights = np.asarray(softmax(log_weights, axis=1), np.float32)

    def compute_scores(self, features: FeatureMatrix | CandidateLists) -> Array:
        """Return a logit for each row, in double precision."""
        return self._run_forward_pass(features).scores.astype(np.float64)

    def fit(self, lists: CandidateLists) -> Self:
        """Return the network that L-BFGS reaches from this one's parameters."""
        from scipy.optimize import minimize

        def compute_objective(parameters: Array) -> tuple[float, Array]:
            loss, gradient = type(self)(self.feature_set, parameters).compute_loss(lists)
            return loss + parameters @ parameters / 2, gradient + parameters

        options = {"maxiter": _MAX_ITERATIONS}
        result = minimize(compute_objective, self.parameters, jac=True, method="L-BFGS-B", options=options)
        return type(self)(self.feature_set, result.x)

    def compute_loss(self, lists: CandidateLists) -> tuple[float, Array]:
        """Return the fixers' negative log-likelihood, and its gradient with respect to `parameters`."""
        activations = self._run_forward_pass(lists)
        probabilities = compute_list_softmax(activations.scores.astype(np.float64), lists.starts)
        fixer_rows = lists.starts + lists.fixer_indexes
        score_gradient = probabilities.astype(np.float32)
        score_gradient[fixer_rows] -= 1
        gradients = self._run_backward_pass(lists, activations, score_gradient)
        gradient = [std * layer.ravel() for std, layer in zip(self._prior.stds, gradients, strict=True)]
        return float(-np.log(probabilities[fixer_rows]).sum()), np.concatenate(gradient)

    def _run_forward_pass(self, features: FeatureMatrix | CandidateLists) -> _Activations:
        pools = features.vote_shares @ self._pooling_weights.T + _POOL_FLOOR
        inputs = np.hstack([np.log(pools / _POOL_CENTER), features.person_features])
        hidden = np.tanh(inputs @ self._weights.hidden)
        return _Activations(
            pools, inputs, hidden, inputs @ self._weights.linear + hidden @ self._weights.output
        )

    def _run_backward_pass(
        self, lists: CandidateLists, activations: _Activations, score_gradient: Array
    ) -> _Layers:
        """Return the gradient with respect to each layer's weights."""
        weights, pooling_weights, pool_count = (
            self._weights,
            self._pooling_weights,
            len(self._pooling_weights),
        )
        hidden_gradient = score_gradient[:, None] * weights.output * (1 - activations.hidden**2)
        log_pool_gradient = score_gradient[:, None] * weights.linear[:pool_count]
        log_pool_gradient += hidden_gradient @ weights.hidden[:pool_count].T
        pooling_gradient = (lists.vote_shares.T @ (log_pool_gradient / activations.pools)).T
        # Through the softmax that gives the pooling weights.
        weighted_gradient = pooling_gradient * pooling_weights
        log_weight_gradient = weighted_gradient - pooling_weights * weighted_gradient.sum(1, keepdims=True)
        return _Layers(
            vote_factors=log_weight_gradient @ self.feature_set.vote_factors,
            linear=score_gradient @ activations.inputs,
            hidden=activations.inputs.T @ hidden_gradient,
            output=score_gradient @ activations.hidden,
        )


@cache
def _create_prior(feature_set: FeatureSet) -> _Prior:
    config = feature_set.config["network"]
    pool_weights, hidden_size = config["vote_pool_prior_weights"], config["hidden_size"]
    linear = np.array([*pool_weights.values(), *feature_set.person_prior_weights])
    # Random means break the symmetry of the hidden units. `RandomState` is the same in every NumPy release.
    hidden = np.random.RandomState(0).normal(0, config["hidden_prior_mean_std"], (len(linear), hidden_size))
    vote_factors = np.zeros((len(pool_weights), feature_set.vote_factors.shape[1]))
    means = _Layers(vote_factors, linear, hidden, np.zeros(hidden_size))
    stds = tuple(config["prior_stds"][name] for name in ("vote_factors", "linear", "hidden", "output"))
    families = np.array([column.family for column in feature_set.vote_columns])
    pool_masks = np.array([(families == pool) | (pool == _POOL_OF_ALL_FAMILIES) for pool in pool_weights])
    return _Prior(means, stds, pool_masks)
