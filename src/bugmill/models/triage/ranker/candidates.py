"""Stage 1, candidate generation: the reporter, and the people with the most votes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bugmill.common.arrays import Array
from bugmill.index.events import EventSummary
from bugmill.models.triage.ranker.activity import KIND_COUNT
from bugmill.models.triage.ranker.feature_set import FeatureSet
from bugmill.models.triage.ranker.query import Query
from bugmill.models.triage.ranker.votes import Votes, collect_votes

CANDIDATE_COUNT = 60
"""The number of candidates besides the reporter."""
REPORTER_INDEX = 0


@dataclass(frozen=True)
class Candidates:
    """The `people` to score for `query`, and the `votes` that selected them.

    The first person is always `query.reporter`, even if that is `NO_ACTOR`.
    """

    query: Query
    people: Array
    votes: tuple[Votes, ...]

    def __len__(self) -> int:
        return len(self.people)

    @cached_property
    def names(self) -> list[str]:
        """The first is empty if the report has no reporter."""
        return [self.query.report.reporter, *self.query.activity.get_actor_names(self.people[1:].tolist())]

    @cached_property
    def indexes_by_person(self) -> Array:
        """Each person's index in `people`, or `len(self)` for a person who is not a candidate."""
        # `NO_ACTOR` is -1, and so indexes the extra last element, which no event refers to.
        indexes = np.full(self.query.activity.actor_count + 1, len(self))
        indexes[self.people] = np.arange(len(self))
        return indexes

    @cached_property
    def event_summary(self) -> EventSummary:
        """The number of earlier events and the id of the last, each with shape (candidates, event kinds)."""
        return self.query.activity.summarize_actors(self.people[:, None], np.arange(KIND_COUNT))


def generate_candidates(query: Query, feature_set: FeatureSet, count: int = CANDIDATE_COUNT) -> Candidates:
    """Return the reporter and `count` other people, by their prior-weighted vote shares plus mentions."""
    votes = neighborhood_votes, recent_votes = collect_votes(query, feature_set)
    column_weights = np.exp(feature_set.vote_prior_log_weights)
    neighborhood_weights, recent_weights = np.split(column_weights, [neighborhood_votes.column_count])
    person_count = query.activity.actor_count
    scores = np.zeros(person_count)
    scores += neighborhood_votes.compute_weighted_shares(neighborhood_weights, person_count)
    scores += recent_votes.compute_weighted_shares(recent_weights, person_count)
    scores[list(query.mentions)] += list(query.mentions.values())

    people = np.flatnonzero(scores > 0)
    if len(people) <= count:
        people = np.arange(person_count)
    people = people[people != query.reporter]
    top_people = people[np.argsort(-scores[people], kind="stable")[:count]]
    return Candidates(query, np.append(query.reporter, top_people), votes)
