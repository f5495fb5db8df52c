"""Weighted voting: each event on a neighbor is a vote for its actor, which decays with the event's age."""

import math
from collections.abc import Iterator

import numpy as np

from bugmill.common.arrays import Array
from bugmill.models.triage.ranker.activity import KIND_COUNT, EventKind
from bugmill.models.triage.ranker.feature_set import FeatureSet
from bugmill.models.triage.ranker.neighborhoods import concatenate_neighborhoods
from bugmill.models.triage.ranker.query import Query

_RECENT_EVENT_COUNT = 6000
_SMOOTHING = 0.5
"""Added to each column's total, so that a few weak votes do not give a large share."""
_MIN_LOG_DECAY = math.log(2**-40)
"""Avoids subnormal numbers, on which arithmetic is slow."""


class Votes:
    """The votes from `source_count` sources. Event `events[i]` belongs to source `sources[i]`.

    `weights` has an array of the events' weights for each half-life. Results have a column for each
    half-life, source and event kind, nested in that order. A *share* is a person's fraction of a column.
    """

    def __init__(
        self,
        query: Query,
        events: Array | slice,
        weights: list[Array],
        sources: Array | int,
        source_count: int,
    ) -> None:
        self._weights = weights
        self._actors = query.activity.actors[events].astype(np.intp)
        self._groups = query.activity.kinds[events].astype(np.intp) + sources * KIND_COUNT
        self._group_count = source_count * KIND_COUNT
        # Kernel ridge weights can be negative.
        totals = [np.bincount(self._groups, abs(each), self._group_count) for each in weights]
        self._totals = np.array(totals) + _SMOOTHING

    @property
    def column_count(self) -> int:
        return self._totals.size

    def compute_weighted_shares(self, column_weights: Array, person_count: int) -> Array:
        """Return the weighted sum of each person's shares, without building the matrix of all shares."""
        group_weights = column_weights.reshape(self._totals.shape) / self._totals
        event_scores = np.zeros(len(self._groups))
        for weights, factors in zip(self._weights, group_weights, strict=True):
            event_scores += weights * factors[self._groups]
        return np.bincount(self._actors, event_scores, person_count)

    def write_shares(self, candidate_indexes: Array, output: Array) -> None:
        """Fill `output`, which has the shape (candidates, columns). See `Candidates.indexes_by_person`."""
        cells = (candidate_indexes * self._group_count)[self._actors] + self._groups
        cell_count = (len(output) + 1) * self._group_count
        for index, (weights, totals) in enumerate(zip(self._weights, self._totals, strict=True)):
            sums = np.bincount(cells, weights, cell_count).reshape(-1, self._group_count)
            output[:, index * self._group_count : (index + 1) * self._group_count] = sums[:-1] / totals

    def compute_self_fix_log_odds(self) -> Array:
        """Return, for each half-life and source, the log odds that a fix was by its report's reporter."""
        totals = self._totals.reshape(-1, KIND_COUNT)
        return np.asarray(np.log(totals[:, EventKind.SELF_FIX] / totals[:, EventKind.FIX]))


def collect_votes(query: Query, feature_set: FeatureSet) -> tuple[Votes, Votes]:
    """Return the votes of the neighborhoods and of recent activity. Their columns are `vote_columns`."""
    rows, row_weights, row_sources = concatenate_neighborhoods(query, feature_set.neighborhoods)
    events, owners = query.activity.get_report_events(rows)
    event_weights = row_weights[owners]
    decays = _compute_decays(query, events, feature_set.neighborhood_half_lives)
    weights = [event_weights * decay for decay in decays]
    neighborhood_votes = Votes(query, events, weights, row_sources[owners], len(feature_set.neighborhoods))

    recent_events = get_recent_events(query)
    recent_weights = list(_compute_decays(query, recent_events, feature_set.recent_activity_half_lives))
    return neighborhood_votes, Votes(query, recent_events, recent_weights, sources=0, source_count=1)


def get_recent_events(query: Query) -> slice:
    """Return the ids of the latest activity events."""
    return slice(max(len(query.activity) - _RECENT_EVENT_COUNT, 0), len(query.activity))


def _compute_decays(query: Query, events: Array | slice, half_lives: Array) -> Iterator[Array]:
    """Yield the events' exponential decay factors for each of `half_lives`, which are in days."""
    # Features are in single precision, in which `exp` is several times faster.
    ages = query.compute_event_ages_in_days(events).astype(np.float32)
    for half_life in half_lives.tolist():
        log_decays = ages * (-math.log(2) / half_life)
        np.maximum(log_decays, _MIN_LOG_DECAY, out=log_decays)
        yield np.exp(log_decays, out=log_decays).astype(np.float64)
