"""A report to search for, with everything that was known when it was filed."""

from dataclasses import dataclass

import numpy as np

from bugmill.common.arrays import Array
from bugmill.index import LogView, PostingLists
from bugmill.index.statistics import CollectionStatistics
from bugmill.models.rows import ReportAtCreation
from bugmill.models.similarity.term_vectors import TermVector

_SAMPLES_PER_RESULT = 32


@dataclass(frozen=True)
class Query:
    """A `report` and the `history` before it. It may match the rows from `start` to `end`.

    `row` is the report's own, if the index has its key. `statistics` and `embedding_cosines` cover all rows
    below `end`, including those before a recipe's window. `statistics` moves on with the next query.
    """

    report: ReportAtCreation
    row: int | None
    history: LogView
    start: int
    terms: TermVector
    statistics: CollectionStatistics
    embedding_cosines: Array | None

    @property
    def time(self) -> int:
        return self.history.time

    @property
    def end(self) -> int:
        return self.history.report_count

    def get_postings(self, term_ids: Array) -> PostingLists:
        frequencies = self.statistics.document_frequencies.take(term_ids)
        return self.statistics.index.get_postings(term_ids, self.end, frequencies)

    def select_top_rows(self, scores: Array, count: int) -> Array:
        """Return the `count` permitted rows with the highest `scores`, in no particular order.

        `scores` covers the rows below `end`. If the query's own row is among those, it is never returned,
        and one more row may be.
        """
        removed_rows = self.history.removed_rows
        if len(removed_rows):
            scores = scores.copy()
            scores[removed_rows] = -np.inf
        includes_own_row = self.row is not None and self.row < self.end
        rows = self.start + select_top_indexes(scores[self.start : self.end], count + includes_own_row)
        if len(removed_rows):
            rows = rows[scores[rows] > -np.inf]
        return rows[rows != self.row] if includes_own_row else rows


def select_top_indexes(scores: Array, count: int) -> Array:
    """Return the indexes of the `count` highest `scores`, unordered. Ties go to the higher index."""
    if len(scores) <= count:
        return np.arange(len(scores))
    # The top scores of a sample give a lower bound, which leaves few scores to partition.
    sample = scores[:: max(len(scores) // (_SAMPLES_PER_RESULT * count), 1)]
    indexes = np.flatnonzero(scores >= np.partition(sample, -count)[-count])
    top_scores = scores[indexes]
    cutoff = np.partition(top_scores, -count)[-count]
    above, tied = indexes[top_scores > cutoff], indexes[top_scores == cutoff]
    return np.concatenate([above, tied[len(above) - count :]])
