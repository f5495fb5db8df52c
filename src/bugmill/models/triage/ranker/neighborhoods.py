"""Neighborhoods: weighted sets of the earlier reports that are related to a query in one way.

Stored models depend on the exact output of every function in `NEIGHBORHOODS`. To change one, add another.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bugmill.common.arrays import Array
from bugmill.common.timestamps import MICROSECONDS_PER_DAY
from bugmill.models.triage.fixes import FIXES
from bugmill.models.triage.ranker.activity import INITIAL_RESPONSE_KINDS, EventKind
from bugmill.models.triage.ranker.index import COMPONENT_KIND, COMPONENTS, RESOLUTIONS
from bugmill.models.triage.ranker.query import Query, cache_per_query
from bugmill.models.triage.ranker.text_search import TermMatch

_NEAREST_COUNT = 100
"""The k of k nearest neighbors."""
_LATEST_COUNT = 300
"""The size of a neighborhood that is selected by time."""
_UNIT_WEIGHT_SIMILARITY = 0.25
"""A neighbor's weight is the square of its similarity divided by this."""
_MIN_NEIGHBOR_SIMILARITY_RATIO = 1 / 8
_MIN_DISCOUNTED_SIMILARITY_RATIO = 1 / 20
"""Both are fractions of the query's highest similarity."""
_RECENCY_SCALE = 120 * MICROSECONDS_PER_DAY
_RIDGE_PENALTY = 0.5
_RIDGE_WEIGHT_SCALE = 10
_MAX_MATCHED_VALUES = 4
_MAX_INFERRED_COMPONENTS = 3
_MIN_INFERRED_VOTE_RATIO = 1 / 4


class Neighbors(NamedTuple):
    """The `rows` of earlier reports, which may repeat, and their `weights`."""

    rows: Array
    weights: Array


@cache_per_query
def find_similar(query: Query) -> Neighbors:
    """Return the nearest neighbors by text."""
    return _select_nearest(query.similarities)


@cache_per_query
def find_similar_recent(query: Query) -> Neighbors:
    """Return the nearest neighbors by a similarity that is discounted with age."""
    return _select_nearest_recent(query, True)


def find_similar_in_component(query: Query) -> Neighbors:
    """As `find_similar_recent`, among the reports that share a component with the query."""
    is_in_component = np.zeros(query.log.report_count, bool)
    for match in _match_or_infer_components(query):
        is_in_component[match.rows] = True
    return _select_nearest_recent(query, is_in_component[_discount_by_age(query).rows])


def find_similar_open(query: Query) -> Neighbors:
    """As `find_similar_recent`, among the open reports."""
    return _select_nearest_recent(query, ~query.log[RESOLUTIONS].has_events(_discount_by_age(query).rows))


def find_kernel_ridge_neighbors(query: Query) -> Neighbors:
    """Return the nearest recent fixed reports, with the weights that kernel ridge regression gives them.

    Reports that repeat each other share their weight, and a weight can be negative. The regression is solved
    for each query, so it is out of sample for training examples too, and never needs refitting.
    """
    is_fixed = query.log[FIXES].has_events(_discount_by_age(query).rows)
    rows = _select_nearest_recent(query, is_fixed).rows
    kernel = query.text_search.compute_pairwise_similarities(rows)
    return Neighbors(rows, _RIDGE_WEIGHT_SCALE * solve_kernel_ridge(kernel, query.similarities[rows]))


def solve_kernel_ridge(kernel: Array, query_similarities: Array) -> Array:
    """Return the weight of each training label in the prediction for a query."""
    penalty = _RIDGE_PENALTY * np.eye(len(kernel), dtype=kernel.dtype)
    return np.linalg.solve(kernel + penalty, query_similarities)


@cache_per_query
def find_latest(query: Query) -> Neighbors:
    report_count = query.log.report_count
    return _weight_uniformly(np.arange(max(report_count - _LATEST_COUNT, 0), report_count))


def find_latest_open(query: Query) -> Neighbors:
    """Return those of the latest reports that are open."""
    rows = find_latest(query).rows
    return _weight_uniformly(rows[~query.log[RESOLUTIONS].has_events(rows)])


def find_cited(query: Query) -> Neighbors:
    return _weight_uniformly(query.cited_rows)


@cache_per_query
def find_same_tag(query: Query) -> Neighbors:
    return _select_latest_matches(query.text_search.find_matches("tags"))


@cache_per_query
def find_same_component(query: Query) -> Neighbors:
    """Return the latest reports in the query's components, or in the components of its nearest neighbors."""
    return _select_latest_matches(_match_or_infer_components(query))


@cache_per_query
def find_same_project(query: Query) -> Neighbors:
    """Return the latest reports in the query's project, or in any project if no earlier report is in it."""
    matches = query.text_search.find_matches("project")
    return _select_latest_matches(matches) if matches else find_latest(query)


@cache_per_query
def find_filed_by_reporter(query: Query) -> Neighbors:
    return _weight_uniformly(_get_reporter_rows(query, EventKind.FILING))


def find_worked_on_by_reporter(query: Query) -> Neighbors:
    """Return the latest reports of other people that the reporter responded to or fixed."""
    rows = [_get_reporter_rows(query, kind) for kind in (*INITIAL_RESPONSE_KINDS, EventKind.FIX)]
    return _weight_uniformly(np.unique(np.concatenate(rows))[-_LATEST_COUNT:])


@cache_per_query
def find_similar_by_reporter(query: Query) -> Neighbors:
    """Return the reporter's latest reports, weighted by similarity."""
    rows = find_filed_by_reporter(query).rows
    return Neighbors(rows, _convert_to_weights(query.similarities[rows]))


def _create_field_neighborhood(field: str) -> Callable[[Query], Neighbors]:
    """Return a function that finds the nearest neighbors by the cosine in one text field."""
    return cache_per_query(lambda query: _select_nearest(query.field_cosines[field]))


NEIGHBORHOODS: dict[str, Callable[[Query], Neighbors]] = {
    "similar": find_similar,
    "similar_recent": find_similar_recent,
    "similar_in_component": find_similar_in_component,
    "similar_open": find_similar_open,
    "kernel_ridge": find_kernel_ridge_neighbors,
    "similar_words": _create_field_neighborhood("words"),
    "similar_summary": _create_field_neighborhood("summary"),
    "similar_identifiers": _create_field_neighborhood("identifiers"),
    "latest": find_latest,
    "latest_open": find_latest_open,
    "cited": find_cited,
    "same_tag": find_same_tag,
    "same_component": find_same_component,
    "same_project": find_same_project,
    "filed_by_reporter": find_filed_by_reporter,
    "worked_on_by_reporter": find_worked_on_by_reporter,
    "similar_by_reporter": find_similar_by_reporter,
}
"""By the name that feature sets use. A model computes only those that its feature set lists."""


def concatenate_neighborhoods(query: Query, names: Sequence[str]) -> tuple[Array, Array, Array]:
    """Return the rows and weights of the named neighborhoods, and each row's index in `names`."""
    if unknown_names := [name for name in names if name not in NEIGHBORHOODS]:
        raise ValueError(f"The feature set lists {unknown_names[0]!r}, which is not in NEIGHBORHOODS.")
    neighborhoods = [NEIGHBORHOODS[name](query) for name in names]
    rows = np.concatenate([neighbors.rows for neighbors in neighborhoods])
    weights = np.concatenate([neighbors.weights for neighbors in neighborhoods])
    sizes = [len(neighbors.rows) for neighbors in neighborhoods]
    return rows, weights, np.arange(len(names)).repeat(sizes)


@cache_per_query
def match_components(query: Query) -> list[TermMatch]:
    """Return those of the query's own components that an earlier report has."""
    return query.text_search.find_matches("components")


@cache_per_query
def _match_or_infer_components(query: Query) -> list[TermMatch]:
    return match_components(query) or _infer_components(query)


def _infer_components(query: Query) -> list[TermMatch]:
    """Return the components with the most votes from the nearest neighbors, weighted by vote share."""
    neighbors, component_events = find_similar(query), query.log[COMPONENTS]
    components, owners = query.get_components(neighbors.rows)
    votes = np.bincount(components, neighbors.weights[owners] ** 2)
    matches = []
    for component in np.argsort(-votes, kind="stable")[:_MAX_INFERRED_COMPONENTS].tolist():
        if votes[component] > _MIN_INFERRED_VOTE_RATIO * votes.max():
            rows = component_events.rows[component_events.get_actor_events(component, COMPONENT_KIND)]
            matches.append(TermMatch(votes[component] / votes.sum(), rows, np.ones(len(rows))))
    return matches


@cache_per_query
def _discount_by_age(query: Query) -> Neighbors:
    """Return the reports with a non-negligible similarity, weighted by similarity / sqrt(1 + scaled age)."""
    similarities = query.similarities
    rows = np.flatnonzero(similarities > _MIN_DISCOUNTED_SIMILARITY_RATIO * similarities.max(initial=0))
    ages = query.log.time - query.log.filing_times[rows]
    return Neighbors(rows, similarities[rows] / np.sqrt(1 + ages / _RECENCY_SCALE))


def _select_nearest_recent(query: Query, is_eligible: Array | bool) -> Neighbors:
    """Return the nearest of the rows of `_discount_by_age` that the mask `is_eligible` selects."""
    rows, discounted_similarities = _discount_by_age(query)
    indexes, weights = _select_nearest(discounted_similarities * is_eligible)
    return Neighbors(rows[indexes], weights)


def _select_nearest(similarities: Array) -> Neighbors:
    """Return the indexes of the highest `similarities`, with their weights. Later indexes win ties."""
    rows = np.flatnonzero(similarities > _MIN_NEIGHBOR_SIMILARITY_RATIO * similarities.max(initial=0))
    if len(rows) > _NEAREST_COUNT:
        threshold = np.partition(similarities[rows], -_NEAREST_COUNT)[-_NEAREST_COUNT]
        rows = rows[similarities[rows] >= threshold]
        rows = rows[similarities[rows].argsort(kind="stable")[-_NEAREST_COUNT:]]
    return Neighbors(rows, _convert_to_weights(similarities[rows]))


def _convert_to_weights(similarities: Array) -> Array:
    return np.asarray((similarities / _UNIT_WEIGHT_SIMILARITY) ** 2)


def _select_latest_matches(matches: Sequence[TermMatch]) -> Neighbors:
    """Return the latest reports of each of the first `matches`, weighted by its part of the cosine."""
    rows, weights = [np.zeros(0, np.int32)], [np.zeros(0)]
    for match in matches[:_MAX_MATCHED_VALUES]:
        rows.append(match.rows[-_LATEST_COUNT:])
        weights.append(match.query_weight * match.row_weights[-_LATEST_COUNT:])
    return Neighbors(np.concatenate(rows), np.concatenate(weights))


def _weight_uniformly(rows: Array) -> Neighbors:
    return Neighbors(rows, np.ones(len(rows)))


def _get_reporter_rows(query: Query, kind: EventKind) -> Array:
    """Return the rows of the reporter's latest events of one `kind`."""
    events = query.activity.get_actor_events(query.reporter, kind)
    return np.asarray(query.activity.rows[events[-_LATEST_COUNT:]])
