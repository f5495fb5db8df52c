"""The interfaces of triage models, which rank people as the fixers of a report."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bugmill.errors import UsageError
from bugmill.models.base import Model
from bugmill.models.rows import ReportAtCreation, ReportInput
from bugmill.models.triage.advice import Advice

_BATCH_SIZE = 256

Scores = tuple[Sequence[str], NDArray[np.floating[Any]]]
"""People, and their scores with shape (reports, people). A person who is not a candidate has -inf."""


@dataclass(frozen=True)
class Ranking:
    """People in descending order of their scores.

    The scores of a calibrated model are probabilities, and `assured` is the highest precision at which it
    would still suggest the first person. Other models leave it None, and their scores only order one ranking.
    """

    people: tuple[str, ...]
    scores: tuple[float, ...]
    assured: float | None = None


class TriageModel(Model):
    """A subclass overrides either `_compute_scores` or `_rank_reports`."""

    def rank(self, reports: Iterable[ReportInput], k: int | None = 10) -> list[Ranking]:
        """Return the `k` most likely fixers of each report, or all candidates if `k` is None."""
        check_top_k(k)
        return list(self._rank_reports([ReportAtCreation.from_record(report) for report in reports], k))

    def _rank_reports(self, reports: list[ReportAtCreation], k: int | None) -> Iterator[Ranking]:
        for batch in batched(reports, _BATCH_SIZE):
            people, batch_scores = self._compute_scores(batch)
            for scores in batch_scores:
                candidate_count = np.isfinite(scores).sum()
                top_indexes = np.argsort(-scores, kind="stable")[:candidate_count][:k]
                top_people = tuple(people[index] for index in top_indexes.tolist())
                yield Ranking(top_people, tuple(scores[top_indexes].tolist()))

    def _compute_scores(self, reports: Sequence[ReportAtCreation]) -> Scores:
        raise NotImplementedError


class AdvisingModel(TriageModel):
    """A calibrated triage model that explains its rankings. `suggest` and `serve` need only this."""

    @abstractmethod
    def advise(
        self,
        reports: Iterable[ReportInput],
        k: int = 10,
        *,
        others: bool = False,
        unavailable: Collection[str] = (),
        precision: float | None = None,
    ) -> list[Advice]:
        """Return each report's `k` most likely fixers, with reasons, and its most likely components.

        With `others`, probabilities are conditional on the reporter not fixing the report. People in
        `unavailable` are left out, ignoring letter case. Advice is confident if, on held-out reports, first
        suggestions with at least its probability reached `precision`, which defaults to 0.8.
        """


def check_top_k(k: int | None) -> None:
    if k is not None and k < 1:
        raise UsageError(f"`k` is {k}; give 1 or more.")
