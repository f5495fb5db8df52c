"""One report's terms as ids of an inverted index, and fast matching against other reports' terms."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from bugmill.common.arrays import Array
from bugmill.index import InvertedIndex
from bugmill.models.fields import Fields, encode_reports
from bugmill.models.rows import ReportAtCreation


class TermVector(NamedTuple):
    """Each term's id, packed counts and field number. Several terms may have the id `UNKNOWN_TERM`."""

    term_ids: Array
    counts: Array
    fields: Array

    @classmethod
    def from_row(cls, index: InvertedIndex, row: int) -> Self:
        term_ids, counts = index.get_document(row)
        return cls(term_ids, counts, index.term_fields.take(term_ids))

    @classmethod
    def from_report(cls, index: InvertedIndex, fields: Fields, report: ReportAtCreation) -> Self:
        document = encode_reports(fields, [report])
        return cls(index.get_term_ids(document.hashes), document.values, document.fields)

    def select_field(self, field: int) -> Self:
        is_selected = self.fields == field
        return type(self)(self.term_ids[is_selected], self.counts[is_selected], self.fields[is_selected])


class TermMatcher:
    """Joins and counts term ids in linear time, through a scratch table by term id. Not thread-safe."""

    def __init__(self, index: InvertedIndex) -> None:
        self._index = index
        self._table = np.zeros(0, np.int32)

    def match_terms(self, query_terms: Array, document_terms: Array) -> tuple[Array, Array]:
        """Return the indexes of the `document_terms` that the query has, and their indexes in the query."""
        table = self._get_table()
        table[query_terms] = np.arange(1, len(query_terms) + 1)
        query_positions = table.take(document_terms)
        table[query_terms] = 0
        matches = np.flatnonzero(query_positions != 0)
        return matches, query_positions.take(matches) - 1

    def count_terms(self, term_ids: Array) -> Array:
        """Return, for each element of `term_ids`, how often it occurs there."""
        table = self._get_table()
        np.add.at(table, term_ids, np.int32(1))
        counts = table.take(term_ids)
        table[term_ids] = 0
        return counts

    def _get_table(self) -> Array:
        """Return the table, which is all zeros between calls."""
        term_count = len(self._index.term_fields)
        if len(self._table) < term_count:
            self._table = np.zeros(2 * term_count, np.int32)
        return self._table


def build_inverted_index(fields: Fields, batches: Iterable[list[ReportAtCreation]]) -> InvertedIndex:
    index = InvertedIndex(len(fields))
    index.extend(encode_reports(fields, batch) for batch in batches)
    return index
