"""What an `AdvisingModel` returns for a report, and the precision that makes its advice confident."""

from dataclasses import dataclass

from bugmill.errors import UsageError

DEFAULT_PRECISION = 0.8


@dataclass(frozen=True)
class Candidate:
    """A likely fixer, with the keys of earlier `reports` as evidence and `reasons` as short phrases."""

    person: str
    probability: float
    reports: tuple[str, ...]
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Component:
    """A likely component, with the keys of similar earlier `reports` that were filed in it."""

    name: str
    probability: float
    reports: tuple[str, ...]


@dataclass(frozen=True)
class Advice:
    """Fixers and components, each in descending order of probability.

    `confident` is whether the first fixer's probability reaches the threshold for the requested precision.
    """

    fixers: tuple[Candidate, ...]
    confident: bool
    components: tuple[Component, ...]


def resolve_precision(precision: float | None) -> float:
    """Return `precision`, or `DEFAULT_PRECISION` for None. Raise `UsageError` unless it is in (0, 1]."""
    if precision is None:
        return DEFAULT_PRECISION
    if not 0 < precision <= 1:
        raise UsageError(f"`precision` is {precision}; give a fraction above 0 and up to 1, such as 0.8.")
    return precision
