"""The options of a request for suggestions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from bugmill.errors import UsageError
from bugmill.models.triage.advice import resolve_precision

DEFAULT_TOP = 5
MAX_TOP = 50


@dataclass(frozen=True)
class SuggestionOptions:
    """Validated options, which `bugmill.suggest` documents."""

    top: int
    exclude_reporter: bool
    precision: float
    unavailable: tuple[str, ...]

    @classmethod
    def create(
        cls, top: int, exclude_reporter: bool, precision: float | None, unavailable: Iterable[str] | str
    ) -> Self:
        """Return the options, with the default for a `precision` of None. Raises `UsageError`."""
        if not 1 <= top <= MAX_TOP:
            raise UsageError(f"`top` is {top}; give a number from 1 to {MAX_TOP}.")
        return cls(top, exclude_reporter, resolve_precision(precision), to_name_tuple(unavailable))


def to_name_tuple(names: Iterable[str] | str) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
