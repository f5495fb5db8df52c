"""The results of `suggest` and of the HTTP API. These docstrings also appear in the OpenAPI schema."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class PastReport:
    """A report in its latest collected state. `url` is null if the run has no link to its tracker."""

    key: str
    summary: str
    url: str | None
    status: str | None
    resolution: str | None
    created_at: datetime | None


@dataclass(frozen=True)
class Fixer:
    """A suggested fixer's login and display `name`, with `reasons` and past `reports` as evidence."""

    person: str
    name: str | None
    probability: float
    reasons: tuple[str, ...]
    reports: tuple[PastReport, ...]


@dataclass(frozen=True)
class Component:
    """A suggested component, with similar `reports` that were filed in it."""

    name: str
    probability: float
    reports: tuple[PastReport, ...]


@dataclass(frozen=True)
class Duplicate(PastReport):
    """An earlier report, with the `terms`, stack `frames` and values of `fields` that it shares with the
    query. `cluster` holds the oldest of its known duplicates."""

    probability: float
    terms: tuple[str, ...]
    frames: tuple[str, ...]
    fields: dict[str, tuple[str, ...]]
    cluster: tuple[PastReport, ...]


@dataclass(frozen=True)
class Suggestion:
    """The suggestions for one report, each list in order of decreasing probability.

    `confident` is whether the first fixer reaches the requested precision; if not, route the report by its
    component. `likely_duplicate` refers to the first duplicate. `notes` say why a list is missing or a
    probable fixer is not confident, and which names were not recognized.
    """

    key: str | None
    summary: str
    fixers: tuple[Fixer, ...]
    confident: bool
    components: tuple[Component, ...]
    duplicates: tuple[Duplicate, ...]
    likely_duplicate: bool
    notes: tuple[str, ...]
