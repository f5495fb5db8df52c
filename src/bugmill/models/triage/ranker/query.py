"""A report to rank, with the tracker as it was when that report was filed."""

from collections.abc import Callable, Iterable
from functools import cached_property, wraps
from typing import Any

import numpy as np

from bugmill.common.arrays import Array
from bugmill.common.timestamps import MICROSECONDS_PER_DAY
from bugmill.models.rows import ReportAtCreation
from bugmill.models.triage.ranker.index import ACTIVITY, COMPONENTS, TriageIndex, get_login
from bugmill.models.triage.ranker.text_search import TEXT_FIELD_WEIGHTS, TextSearch
from bugmill.text.analyzers import analyze_logins, find_report_references

FULL_MENTION_WEIGHT = 1.0

_PARTIAL_MENTION_WEIGHT = 0.5
_MAX_PEOPLE_PER_MENTION = 8
_MAX_SCANNED_CHARACTERS = 8000
_MAX_IDLE_TIME = MICROSECONDS_PER_DAY


class Query:
    """The only input of the three stages. It is built on `EventLog.as_of`, so it exposes nothing later.

    A *row* identifies an earlier report, and a *person* is an actor id of the `activity` view. `reporter` is
    `NO_ACTOR` if the reporter is unknown or has no earlier event.
    """

    def __init__(self, index: TriageIndex, report: ReportAtCreation) -> None:
        self._index, self.report = index, report
        filing_time = index.get_filing_time(report)
        self.is_index_dated = index.is_dated
        self.has_filing_time = index.is_dated and filing_time is not None
        self.log = index.log.as_of(index.get_current_time() if filing_time is None else filing_time)
        self.activity = self.log[ACTIVITY]
        self.reporter = self.activity.get_actor_id(report.reporter)
        self.text_search = TextSearch(index.terms, report, self.log.report_count)
        self.cache: dict[Callable[[Query], Any], Any] = {}
        """The results of functions that are decorated with `cache_per_query`."""

    @cached_property
    def field_cosines(self) -> dict[str, Array]:
        """For each text field, the cosine with each earlier report."""
        return {field: self.text_search.compute_cosines(field) for field in TEXT_FIELD_WEIGHTS}

    @cached_property
    def similarities(self) -> Array:
        """The text similarity to each earlier report, from 0 to 1."""
        similarities = np.zeros(self.log.report_count)
        for field, weight in TEXT_FIELD_WEIGHTS.items():
            similarities += weight * self.field_cosines[field]
        return similarities

    @cached_property
    def cited_rows(self) -> Array:
        """The ascending rows of the earlier reports that the text cites."""
        keys = find_report_references(self.report.text, _MAX_SCANNED_CHARACTERS)
        rows = {row for key in keys if (row := self.log.get_row(key)) is not None}
        return np.array(sorted(rows), np.int32)

    @cached_property
    def mentions(self) -> dict[int, float]:
        """A weight for each person whom the text names. People who share a token share its weight."""
        people_by_mention, person_count = self._index.people_by_mention, self.activity.actor_count
        tokens = set(analyze_logins(self.report.text[:_MAX_SCANNED_CHARACTERS]))
        weights: dict[int, float] = {}
        for token in people_by_mention.keys() & tokens:
            people = [person for person in people_by_mention[token] if person < person_count]
            newest_people = people[-_MAX_PEOPLE_PER_MENTION:]
            for person, name in zip(newest_people, self.activity.get_actor_names(newest_people), strict=True):
                weight = FULL_MENTION_WEIGHT if get_login(name) == token else _PARTIAL_MENTION_WEIGHT
                weights[person] = max(weight / len(people), weights.get(person, 0))
        return weights

    def compute_ages_in_days(self, times: Array) -> Array:
        """Return how long before the query `times` are.

        Ages stop growing `_MAX_IDLE_TIME` after the last event, so that a gap in the log does not decay all
        votes to zero.
        """
        now = self.log.time
        if len(self.activity):
            now = min(now, int(self.activity.times[-1]) + _MAX_IDLE_TIME)
        return np.asarray((now - times) / MICROSECONDS_PER_DAY)

    def compute_event_ages_in_days(self, events: Array | slice) -> Array:
        """Return the ages of the `activity` events with these ids, from their effective times."""
        return self.compute_ages_in_days(self.activity.values[events])

    def get_components(self, rows: Array) -> tuple[Array, Array]:
        """Return the component ids of the reports in `rows`, and each one's index in `rows`."""
        events, owners = self.log[COMPONENTS].get_report_events(rows)
        return self.log[COMPONENTS].actors[events], owners

    def get_keys(self, rows: Iterable[int]) -> tuple[str, ...]:
        return tuple(self._index.log.keys[row] for row in rows)


def cache_per_query[T](function: Callable[[Query], T]) -> Callable[[Query], T]:
    """Decorate a function of a query, so that it runs once for each."""

    @wraps(function)
    def get_result(query: Query) -> T:
        if function not in query.cache:
            query.cache[function] = function(query)
        result: T = query.cache[function]
        return result

    return get_result
