"""The training rows of a triage classifier, with their fixers encoded as class indexes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bugmill.common.sparse_matrices import Sparse, make_one_hot
from bugmill.errors import NotEnoughDataError
from bugmill.models.rows import ReportAtCreation, read_triage_rows
from bugmill.snapshot import Snapshot


@dataclass(frozen=True)
class Labels:
    """Row `i` was fixed by `people[class_indexes[i]]`."""

    people: list[str]
    class_indexes: NDArray[np.int32]

    @classmethod
    def from_fixers(cls, fixers: Sequence[str]) -> Self:
        people = list_classes(fixers)
        indexes = {person: index for index, person in enumerate(people)}
        return cls(people, np.array([indexes[fixer] for fixer in fixers], np.int32))

    @cached_property
    def class_counts(self) -> NDArray[np.intp]:
        """Each person's number of rows."""
        return np.bincount(self.class_indexes, minlength=len(self.people))

    @cached_property
    def one_hot(self) -> Sparse:
        """The indicator matrix, with shape (rows, people)."""
        return make_one_hot(self.class_indexes, len(self.people))


def list_classes(fixers: Iterable[str]) -> list[str]:
    """Return the distinct `fixers`, sorted. A classifier needs at least two."""
    people = sorted(set(fixers))
    if len(people) < 2:
        raise NotEnoughDataError(
            "The training reports have fewer than two fixers; add reports, or lower "
            "`bugmill build --min-fixes`."
        )
    return people


def read_labeled_reports(
    snapshot: Snapshot, *, with_validation: bool
) -> tuple[list[ReportAtCreation], Labels]:
    """Return the training reports, followed by the validation reports if `with_validation`."""
    reports, fixers = read_triage_rows(snapshot, "train")
    if with_validation:
        validation_reports, validation_fixers = read_triage_rows(snapshot, "valid")
        reports, fixers = reports + validation_reports, fixers + validation_fixers
    return reports, Labels.from_fixers(fixers)
