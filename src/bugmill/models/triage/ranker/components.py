"""Predicting a report's component: a conditional logit model on the votes of its neighborhoods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bugmill.common.arrays import Array
from bugmill.common.timestamps import MICROSECONDS_PER_DAY
from bugmill.index.arrays import sizes_to_offsets
from bugmill.models.linear import create_softmax_loss, fit_linear_model
from bugmill.models.triage.advice import Component
from bugmill.models.triage.ranker.feature_set import FeatureSet
from bugmill.models.triage.ranker.index import COMPONENTS
from bugmill.models.triage.ranker.neighborhoods import concatenate_neighborhoods, find_similar
from bugmill.models.triage.ranker.query import Query

_HALF_LIFE = 365 * MICROSECONDS_PER_DAY
_SMOOTHING = 0.5
"""Added to a neighborhood's total, so that a few weak votes do not give a large share."""
_LOG_SHARE_SCALE = 0.01
_CANDIDATE_COUNT = 20
_SUGGESTION_COUNT = 3
_EVIDENCE_REPORT_COUNT = 3


class ComponentFeatures(NamedTuple):
    """The ids of the candidate `components`, and a row of `matrix` for each, then one for all the others.

    The columns are each neighborhood's vote share, the logarithms of those, and an indicator of the last row.
    """

    components: Array
    matrix: Array


class ComponentExample(NamedTuple):
    features: ComponentFeatures
    true_components: Array


def extract_component_features(query: Query, feature_set: FeatureSet) -> ComponentFeatures:
    names = feature_set.config["component_model"]["neighborhoods"]
    shares = _compute_vote_shares(query, names)
    totals = shares.sum(1)
    components = np.argsort(-totals, kind="stable")[: min(_CANDIDATE_COUNT, np.count_nonzero(totals))]
    matrix = np.zeros((len(components) + 1, _count_columns(feature_set)))
    matrix[:-1, :-1] = np.hstack([shares[components], np.log1p(shares[components] / _LOG_SHARE_SCALE)])
    matrix[-1, -1] = 1
    return ComponentFeatures(components, matrix)


def fit_component_weights(feature_set: FeatureSet, examples: Sequence[ComponentExample]) -> Array:
    """Return the weights of the columns. A report's true components share its target probability equally."""
    config = feature_set.config["component_model"]
    prior_mean = np.full(_count_columns(feature_set), config["prior_weight"])
    if not examples:
        return prior_mean
    targets = []
    for features, true_components in examples:
        is_true = np.isin(features.components, true_components)
        is_true = np.append(is_true, not is_true.any())
        targets.append(is_true / is_true.sum())
    starts = sizes_to_offsets([len(each) for each in targets])[:-1]
    matrix = np.concatenate([example.features.matrix for example in examples])
    loss = create_softmax_loss(np.concatenate(targets), starts)
    return fit_linear_model(matrix, loss, prior_mean, config["prior_precision"])


def suggest_components(query: Query, feature_set: FeatureSet, weights: Array) -> tuple[Component, ...]:
    """Return the most likely components, each with the most similar reports that were filed in it."""
    components, matrix = extract_component_features(query, feature_set)
    probabilities = softmax(matrix @ weights)[:-1]
    neighbor_rows = find_similar(query).rows
    neighbor_rows = neighbor_rows[np.argsort(-query.similarities[neighbor_rows], kind="stable")]
    neighbor_components, owners = query.get_components(neighbor_rows)

    top_indexes = np.argsort(-probabilities, kind="stable")[:_SUGGESTION_COUNT]
    names = query.log[COMPONENTS].get_actor_names(components[top_indexes].tolist())
    suggestions = []
    for index, name in zip(top_indexes, names, strict=True):
        rows = neighbor_rows[owners[neighbor_components == components[index]]]
        keys = query.get_keys(rows[:_EVIDENCE_REPORT_COUNT])
        suggestions.append(Component(name, float(probabilities[index]), keys))
    return tuple(suggestions)


def _compute_vote_shares(query: Query, neighborhoods: Sequence[str]) -> Array:
    """Return the shares with shape (components, neighborhoods). Votes decay from the latest filing."""
    rows, weights, sources = concatenate_neighborhoods(query, neighborhoods)
    filing_times = query.log.filing_times
    weights = weights * np.exp2((filing_times[rows] - filing_times[-1:]) / _HALF_LIFE)
    components, owners = query.get_components(rows)
    shape = (query.log[COMPONENTS].actor_count, len(neighborhoods))
    cells = components * len(neighborhoods) + sources[owners]
    votes = np.bincount(cells, weights[owners], shape[0] * shape[1]).reshape(shape)
    return np.asarray(votes / (votes.sum(0) + _SMOOTHING))


def _count_columns(feature_set: FeatureSet) -> int:
    return 2 * len(feature_set.config["component_model"]["neighborhoods"]) + 1
