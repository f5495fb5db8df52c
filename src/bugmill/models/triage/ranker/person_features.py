"""The features of a candidate other than vote shares.

A function returns one value for each candidate, or an array with shape (candidates, columns). The feature set
standardizes it. Stored models depend on the exact output of each function. To change one, add another.
"""

from collections.abc import Callable

import numpy as np

from bugmill.common.arrays import Array
from bugmill.common.timestamps import MICROSECONDS_PER_DAY
from bugmill.index.events import NO_ACTOR
from bugmill.models.triage.ranker.activity import FIX_KINDS, INITIAL_RESPONSE_KINDS, KIND_COUNT, EventKind
from bugmill.models.triage.ranker.candidates import Candidates
from bugmill.models.triage.ranker.neighborhoods import find_similar, find_similar_recent
from bugmill.models.triage.ranker.votes import get_recent_events

_DAYS_WITHOUT_EVENT = 10_000.0
"""The imputed age if a candidate has no event of a kind."""
_EVENT_AGE_OFFSET_DAYS = 0.1
_INACTIVITY_OFFSET_DAYS = 0.01
_SIMILARITY_SCALE = 20

# Additive smoothing of ratios: the pseudo-counts of the numerator and of the denominator.
_SELF_FIX_RATE_SMOOTHING = (0.2, 1)
_FIX_FOR_OTHERS_RATE_SMOOTHING = (0.3, 1)
_FIXES_PER_EVENT_SMOOTHING = (0.3, 3)
_FIXES_PER_RESPONSE_SMOOTHING = (0.3, 2)
_TIME_OF_DAY_SMOOTHING = (0, 2)


def compute_log_event_counts(candidates: Candidates) -> Array:
    """Return log(1 + the number of events), with a column for each event kind."""
    return np.asarray(np.log1p(candidates.event_summary.counts))


def compute_log_days_since_events(candidates: Candidates) -> Array:
    """Return the log age of the last event, with a column for each event kind."""
    return np.asarray(np.log(_compute_days_since_events(candidates) + _EVENT_AGE_OFFSET_DAYS))


def compute_log_days_inactive(candidates: Candidates) -> Array:
    """Return the log age of the last event of any kind."""
    return np.asarray(np.log(_compute_days_since_events(candidates).min(1) + _INACTIVITY_OFFSET_DAYS))


def compute_log_tenure_days(candidates: Candidates) -> Array:
    """Return log(1 + the age of the first event)."""
    query, has_events = candidates.query, candidates.people != NO_ACTOR
    first_times = query.activity.get_actor_first_times(candidates.people[has_events])
    days = np.zeros(len(candidates))
    days[has_events] = query.compute_ages_in_days(first_times)
    return np.log1p(days)


def compute_self_fix_rate(candidates: Candidates) -> Array:
    """Return the fraction of their own reports that a candidate fixed."""
    self_fixes = _count_events(candidates, EventKind.SELF_FIX)
    return _divide_smoothed(self_fixes, _count_events(candidates, EventKind.FILING), _SELF_FIX_RATE_SMOOTHING)


def compute_fix_for_others_rate(candidates: Candidates) -> Array:
    """Return the fraction of a candidate's fixes that were of other people's reports."""
    fixes_for_others = _count_events(candidates, EventKind.FIX)
    all_fixes = _count_events(candidates, *FIX_KINDS)
    return _divide_smoothed(fixes_for_others, all_fixes, _FIX_FOR_OTHERS_RATE_SMOOTHING)


def compute_log_fixes_per_event(candidates: Candidates) -> Array:
    fixes, events = _count_events(candidates, *FIX_KINDS), candidates.event_summary.counts.sum(1)
    return np.asarray(np.log(_divide_smoothed(fixes, events, _FIXES_PER_EVENT_SMOOTHING)))


def compute_log_fixes_per_response(candidates: Candidates) -> Array:
    """Return the log ratio of other people's reports that a candidate fixed to those they responded to."""
    fixes = _count_events(candidates, EventKind.FIX)
    responses = _count_events(candidates, *INITIAL_RESPONSE_KINDS)
    return np.asarray(np.log(_divide_smoothed(fixes, responses, _FIXES_PER_RESPONSE_SMOOTHING)))


def get_mention_weights(candidates: Candidates) -> Array:
    mentions = candidates.query.mentions
    return np.array([mentions.get(person, 0) for person in candidates.people.tolist()])


def match_email_domains(candidates: Candidates) -> Array:
    """Return whether a candidate has earlier events and an address in the reporter's email domain."""
    reporter_domain = _get_email_domain(candidates.query.report.reporter)
    if not reporter_domain:
        return np.zeros(len(candidates))
    is_same = np.array([_get_email_domain(name) == reporter_domain for name in candidates.names])
    return np.asarray(is_same & (candidates.people != NO_ACTOR))


def compute_time_of_day_similarity(candidates: Candidates) -> Array:
    """Return the mean cosine between the filing's time of day and those of a candidate's recent events."""
    query = candidates.query
    if not query.has_filing_time:
        return np.zeros(len(candidates))
    events = get_recent_events(query)
    angles = (
        (query.activity.times[events] - query.log.time)
        % MICROSECONDS_PER_DAY
        * (2 * np.pi / MICROSECONDS_PER_DAY)
    )
    owners = candidates.indexes_by_person[query.activity.actors[events]]
    cosine_sums = np.bincount(owners, np.cos(angles.astype(np.float32)), len(candidates) + 1)
    event_counts = np.bincount(owners, minlength=len(candidates) + 1)
    return _divide_smoothed(cosine_sums[:-1], event_counts[:-1], _TIME_OF_DAY_SMOOTHING)


def compute_log_max_similarities(candidates: Candidates) -> Array:
    """Return the log similarity of the nearest neighbor that a candidate has an event on, by event kind."""
    query = candidates.query
    rows = np.union1d(find_similar(query).rows, find_similar_recent(query).rows)
    events, owners = query.activity.get_report_events(rows)
    cells = candidates.indexes_by_person[query.activity.actors[events]] * KIND_COUNT
    cells += query.activity.kinds[events]
    maxima = np.zeros((len(candidates) + 1) * KIND_COUNT)
    np.maximum.at(maxima, cells, query.similarities[rows[owners]])
    return np.log1p(_SIMILARITY_SCALE * maxima.reshape(-1, KIND_COUNT)[:-1])


PERSON_FEATURES: dict[str, Callable[[Candidates], Array]] = {
    "log_event_count": compute_log_event_counts,
    "log_days_since_event": compute_log_days_since_events,
    "log_days_inactive": compute_log_days_inactive,
    "log_tenure_days": compute_log_tenure_days,
    "self_fix_rate": compute_self_fix_rate,
    "fix_for_others_rate": compute_fix_for_others_rate,
    "log_fixes_per_event": compute_log_fixes_per_event,
    "log_fixes_per_response": compute_log_fixes_per_response,
    "mention_weight": get_mention_weights,
    "same_email_domain": match_email_domains,
    "time_of_day_similarity": compute_time_of_day_similarity,
    "log_max_similarity": compute_log_max_similarities,
}
"""By the name that feature sets use. A model computes only those that its feature set lists."""


def _count_events(candidates: Candidates, *kinds: EventKind) -> Array:
    return np.asarray(candidates.event_summary.counts.take(kinds, axis=1).sum(1))


def _compute_days_since_events(candidates: Candidates) -> Array:
    counts, last_events = candidates.event_summary
    days = np.full(counts.shape, _DAYS_WITHOUT_EVENT)
    days[counts > 0] = candidates.query.compute_event_ages_in_days(last_events[counts > 0])
    return days


def _divide_smoothed(numerators: Array, denominators: Array, pseudo_counts: tuple[float, float]) -> Array:
    return np.asarray((numerators + pseudo_counts[0]) / (denominators + pseudo_counts[1]))


def _get_email_domain(person: str) -> str:
    return person.partition("@")[2].lower()
