"""The reasons for suggesting a person: counts of their earlier events, and the reports behind them.

Reasons are facts that a user can check. They do not come from the model's weights.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from bugmill.common.arrays import Array
from bugmill.common.timestamps import MICROSECONDS_PER_DAY
from bugmill.index.events import NO_ACTOR
from bugmill.models.triage.ranker import neighborhoods
from bugmill.models.triage.ranker.activity import FIX_KINDS, INITIAL_RESPONSE_KINDS, EventKind
from bugmill.models.triage.ranker.query import FULL_MENTION_WEIGHT, Query

_MAX_REASON_COUNT = 3
_MAX_REPORT_COUNT = 3
_MIN_SIMILARITY = 0.1
_RECENT_PERIOD = 90 * MICROSECONDS_PER_DAY


class _Scope(StrEnum):
    """Which of a person's events a reason counts. The value is the phrase, with {s} for a plural ending."""

    CITED = "report{s} that this one cites"
    SIMILAR = "similar report{s}"
    SAME_COMPONENT = "of the latest reports in this component"
    SAME_REPORTER = "report{s} from this reporter"
    RECENT = "report{s} lately"
    ALL = "earlier report{s}"


_KINDS_BY_VERB = {"fixed": FIX_KINDS, "took part in": INITIAL_RESPONSE_KINDS, "filed": (EventKind.FILING,)}
_REASONS_BY_PRIORITY = (
    ("fixed", _Scope.CITED),
    ("fixed", _Scope.SIMILAR),
    ("fixed", _Scope.SAME_COMPONENT),
    ("fixed", _Scope.SAME_REPORTER),
    ("took part in", _Scope.CITED),
    ("filed", _Scope.CITED),
    ("took part in", _Scope.SIMILAR),
    ("filed", _Scope.SIMILAR),
    ("fixed", _Scope.RECENT),
    ("took part in", _Scope.SAME_REPORTER),
    ("took part in", _Scope.RECENT),
    ("filed", _Scope.RECENT),
    ("fixed", _Scope.ALL),
    ("took part in", _Scope.ALL),
    ("filed", _Scope.ALL),
)


class _Events(NamedTuple):
    ids: Array
    rows: Array


class Explanation(NamedTuple):
    report_keys: tuple[str, ...]
    reasons: tuple[str, ...]


class Explainer:
    """Explains the candidates of one query."""

    def __init__(self, query: Query) -> None:
        self._query = query
        rows_by_scope = {
            _Scope.CITED: query.cited_rows,
            _Scope.SIMILAR: np.flatnonzero(query.similarities >= _MIN_SIMILARITY),
            _Scope.SAME_REPORTER: neighborhoods.find_filed_by_reporter(query).rows,
        }
        # An inferred component is not "this component".
        if neighborhoods.match_components(query):
            rows_by_scope[_Scope.SAME_COMPONENT] = neighborhoods.find_same_component(query).rows
        self._row_masks = {
            scope: self._create_mask(rows) for scope, rows in rows_by_scope.items() if len(rows)
        }
        scopes = {*self._row_masks, _Scope.ALL}
        if query.is_index_dated:
            scopes.add(_Scope.RECENT)
        self._possible_reasons = [(verb, scope) for verb, scope in _REASONS_BY_PRIORITY if scope in scopes]

    def explain_suggestion(self, person: int) -> Explanation:
        query = self._query
        reasons = ["filed this report"] if person == query.reporter else []
        if person == NO_ACTOR:
            return Explanation((), tuple(reasons))
        if query.mentions.get(person) == FULL_MENTION_WEIGHT:
            reasons.append("is named in the report")
        events_by_verb: dict[str, _Events] = {}
        evidence_rows: list[int] = []
        for verb, scope in self._possible_reasons:
            if len(reasons) >= _MAX_REASON_COUNT or (scope is _Scope.ALL and evidence_rows):
                break
            if verb not in events_by_verb:
                events_by_verb[verb] = self._get_events(person, verb)
            rows = self._select_rows(events_by_verb[verb], scope)
            if len(rows):
                reasons.append(f"{verb} {len(rows):,} {scope.format(s='s' if len(rows) > 1 else '')}")
                if len(evidence_rows) < _MAX_REPORT_COUNT:
                    evidence_rows = list(dict.fromkeys(evidence_rows + self._select_most_similar(rows)))
        return Explanation(query.get_keys(evidence_rows[:_MAX_REPORT_COUNT]), tuple(reasons))

    def _create_mask(self, rows: Array) -> Array:
        mask = np.zeros(self._query.log.report_count, bool)
        mask[rows] = True
        return mask

    def _get_events(self, person: int, verb: str) -> _Events:
        activity = self._query.activity
        ids = np.concatenate([activity.get_actor_events(person, kind) for kind in _KINDS_BY_VERB[verb]])
        return _Events(ids, activity.rows[ids].astype(np.intp))

    def _select_rows(self, events: _Events, scope: _Scope) -> Array:
        """Return the rows of those `events` that are in `scope`."""
        if scope is _Scope.ALL:
            return events.rows
        if scope is _Scope.RECENT:
            is_in_scope = self._query.activity.values[events.ids] > self._query.log.time - _RECENT_PERIOD
        else:
            is_in_scope = self._row_masks[scope][events.rows]
        return np.asarray(events.rows[is_in_scope])

    def _select_most_similar(self, rows: Array) -> list[int]:
        """Later rows win ties."""
        order = np.lexsort((-rows, -self._query.similarities[rows]))
        return list(rows[order[:_MAX_REPORT_COUNT]].tolist())
