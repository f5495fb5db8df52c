"""An inverted index with a forward index, whose queries can be restricted to the first rows."""

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike

from bugmill.common.arrays import Array
from bugmill.index import segments as segment_limits
from bugmill.index.arrays import (
    DynamicArray,
    expand_csr_ranges,
    group_by_key,
    search_ranges,
    sizes_to_offsets,
)
from bugmill.index.documents import DocumentBatch, get_hash_fields
from bugmill.index.postings import PostingLists
from bugmill.index.segments import TermSegment, check_rows, split_rows_by_segment
from bugmill.index.storage import IndexState, find_merge_start
from bugmill.index.tables import Table

UNKNOWN_TERM = 0
"""The id of every term that no document has."""


class TermEntries(NamedTuple):
    """The terms of several documents. A document's entries are adjacent, and in their indexed order.

    `owners` holds each entry's index in the requested rows, and need not be sorted.
    """

    owners: Array
    term_ids: Array
    values: Array


class InvertedIndex:
    """Documents by row, and posting lists by term, in immutable segments that are merged as rows are added.

    Term ids are dense numbers that depend on the order of changes. Use them for lookups only. Queries take an
    `end`, normally `EventLog.as_of(time).report_count`, and ignore the rows from there on.

    `value_dtype` is that of `DocumentBatch.values`: packed counts by default, or weights.
    """

    def __init__(self, field_count: int, value_dtype: DTypeLike = np.uint16) -> None:
        self.field_count, self.value_dtype = field_count, np.dtype(value_dtype)
        self.removed_rows: Array = np.zeros(0, np.intp)
        self.revision = 0
        """Increases when existing rows change, which invalidates statistics computed from them."""
        self.segments: list[TermSegment] = []
        self._terms = Table({"field": np.uint8})
        self._terms.append({"field": [0]})
        self._row_offsets = sizes_to_offsets([])
        self._field_lengths: dict[int, DynamicArray] = {}

    @classmethod
    def from_state(cls, state: IndexState) -> Self:
        index = cls(state.attributes["field_count"], state.attributes["value_dtype"])
        index.removed_rows = np.array(state.attributes["removed_rows"], np.intp)
        index._terms = Table({"field": np.uint8}, state.segments["terms"])
        for stored in state.segments["documents"]:
            index.segments.append(TermSegment(len(index), stored))
        index._row_offsets = sizes_to_offsets([len(segment) for segment in index.segments])
        return index

    def to_state(self) -> IndexState:
        for segment in self.segments:
            segment.invert()
        attributes = {
            "field_count": self.field_count,
            "value_dtype": self.value_dtype.str,
            "removed_rows": self.removed_rows.tolist(),
        }
        documents = [segment.stored for segment in self.segments]
        return IndexState(attributes, {"documents": documents, "terms": self._terms.to_segments()})

    def __len__(self) -> int:
        """Return the number of rows, including those of removed documents."""
        return self.segments[-1].end_row if self.segments else 0

    @property
    def term_fields(self) -> Array:
        """Each term's field number, by term id."""
        return self._terms["field"]

    def append(self, documents: DocumentBatch) -> None:
        """Give `documents` the next rows."""
        max_rows = segment_limits.MAX_SEGMENT_ROWS
        for start in range(0, len(documents), max_rows):
            self.segments.append(self._create_segment(len(self), documents.slice(start, start + max_rows)))
            merge_start = find_merge_start([len(segment) for segment in self.segments], max_rows)
            if merge_start < len(self.segments) - 1:
                self.segments[merge_start:] = [TermSegment.merge(self.segments[merge_start:])]
        self._row_offsets = sizes_to_offsets([len(segment) for segment in self.segments])
        for field, lengths in self._field_lengths.items():
            lengths.extend(documents.lengths[:, field])

    def extend(self, batches: Iterable[DocumentBatch]) -> None:
        """Append many batches. This builds whole segments at once, which is faster than `append` for each."""
        pending: list[DocumentBatch] = []
        for batch in batches:
            if pending and sum(map(len, pending)) + len(batch) > segment_limits.MAX_SEGMENT_ROWS:
                self.append(DocumentBatch.concatenate(pending))
                pending.clear()
            pending.append(batch)
        if pending:
            self.append(DocumentBatch.concatenate(pending))

    def update(self, rows: ArrayLike, documents: DocumentBatch) -> None:
        """Replace the documents in the distinct `rows`, at every `end`. This rewrites their segments."""
        rows = np.asarray(rows, np.intp)
        check_rows(rows, len(self), len(documents))
        if not len(rows):
            return
        old_terms = np.unique(self.get_entries(rows).term_ids)
        for number, indexes in split_rows_by_segment(self._row_offsets, rows):
            replacements = self._create_segment(0, documents.take(indexes))
            self.segments[number] = self.segments[number].replace_documents(rows[indexes], replacements)
        # The hashes of a restricted report's own terms must not stay on disk.
        unused_terms = old_terms[self.get_document_frequencies(old_terms, len(self)) == 0]
        self.segments = [segment.remove_from_dictionary(unused_terms) for segment in self.segments]
        self.removed_rows = np.setdiff1d(self.removed_rows, rows)
        self._field_lengths.clear()
        self.revision += 1

    def remove(self, rows: ArrayLike) -> None:
        """Erase the documents in `rows`. They keep their rows, but have no terms and are not counted."""
        rows = np.unique(np.asarray(rows, np.intp))
        lengths = np.zeros((len(rows), self.field_count, 2), np.int32)
        offsets = np.zeros(len(rows) + 1, np.int64)
        self.update(
            rows, DocumentBatch(offsets, np.zeros(0, np.uint64), np.zeros(0, self.value_dtype), lengths)
        )
        self.removed_rows = np.union1d(self.removed_rows, rows)

    def _create_segment(self, first_row: int, documents: DocumentBatch) -> TermSegment:
        """Build a segment, assigning ids to the terms that the index does not have."""
        hashes, inverse = _factorize_hashes(documents.hashes)
        term_ids = self.get_term_ids(hashes)
        is_new = term_ids == UNKNOWN_TERM
        term_ids[is_new] = len(self._terms) + np.arange(is_new.sum())
        self._terms.append({"field": get_hash_fields(hashes[is_new])})
        values = documents.values.astype(self.value_dtype, casting="same_kind")
        forward_index = (documents.offsets, term_ids.take(inverse), values, documents.lengths.copy())
        return TermSegment.create(first_row, forward_index, (hashes[is_new], term_ids[is_new]))

    def get_term_ids(self, hashes: Array) -> Array:
        """Return the id for each of the unsigned 64-bit `hashes`, or `UNKNOWN_TERM`."""
        term_ids = np.full(len(hashes), UNKNOWN_TERM, np.int32)
        for segment in self.segments:
            if len(known_hashes := segment["dictionary_hashes"]):
                indexes = known_hashes.searchsorted(hashes)
                is_found = known_hashes.take(indexes, mode="clip") == hashes
                term_ids[is_found] = segment["dictionary_ids"].take(indexes[is_found])
        return term_ids

    def get_term_hashes(self) -> Array:
        """Return each term's hash, by term id. Unused ids have 0."""
        hashes = np.zeros(len(self._terms), np.uint64)
        for segment in self.segments:
            hashes[segment["dictionary_ids"]] = segment["dictionary_hashes"]
        return hashes

    def count_documents(self, end: int) -> int:
        """Return the number of documents below `end` that were not removed: the N of an IDF."""
        return end - int(self.removed_rows.searchsorted(end))

    def get_document_frequencies(self, term_ids: Array, end: Array | int) -> Array:
        """Count the documents below `end` that have each term. `end` is one number, or one per term.

        To look up thousands of terms per query, use `statistics.CollectionStatistics`.
        """
        frequencies = np.zeros(len(term_ids), np.int64)
        ends = np.asarray(end)
        lowest_end, highest_end = int(ends.min(initial=len(self))), int(ends.max(initial=0))
        for segment in self._get_segments_below(highest_end):
            starts, stops = segment.find_postings(term_ids)
            if segment.end_row <= lowest_end:
                frequencies += stops - starts
            else:
                frequencies += search_ranges(segment["posting_rows"], starts, stops, end)
        return frequencies

    def count_earlier_documents(self, documents: DocumentBatch) -> Array:
        """For each entry of `documents`, count the earlier documents with its term, were they appended now.

        This is the document frequency for weights that depend only on a document and its predecessors.
        """
        hashes, inverse = _factorize_hashes(documents.hashes)
        stored_counts = self.get_document_frequencies(self.get_term_ids(hashes), len(self))
        order, _, offsets = group_by_key(inverse)
        counts = np.empty(len(order), np.int64)
        counts[order] = np.arange(len(order)) + (stored_counts - offsets[:-1]).repeat(np.diff(offsets))
        return counts

    def get_postings(self, term_ids: Array, end: int, frequencies: Array | None = None) -> PostingLists:
        """Return the posting lists of `term_ids` below `end`.

        Pass their document `frequencies` below `end` if already computed, to save a binary search.
        """
        remaining = self.get_document_frequencies(term_ids, end) if frequencies is None else frequencies
        offsets = sizes_to_offsets(remaining).astype(np.int32)
        parts: list[tuple[int, Array, Array]] = []
        for segment in self._get_segments_below(end):
            starts, stops = segment.find_postings(term_ids)
            sizes = np.minimum(stops - starts, remaining)
            remaining = remaining - sizes
            present = np.flatnonzero(sizes)
            spans = list(map(slice, starts[present].tolist(), (starts + sizes)[present].tolist()))
            rows, values = segment["posting_rows"], segment["posting_values"]
            parts += zip(
                present.tolist(), map(rows.__getitem__, spans), map(values.__getitem__, spans), strict=True
            )
        if not parts:
            return PostingLists(np.zeros(0, np.int32), np.zeros(0, self.value_dtype), offsets, end)
        parts.sort(key=itemgetter(0))
        _, row_parts, value_parts = zip(*parts, strict=True)
        return PostingLists(np.concatenate(row_parts), np.concatenate(value_parts), offsets, end)

    def get_document(self, row: int) -> tuple[Array, Array]:
        """Return the term ids and values of one document, without copying."""
        segment = self.segments[self._row_offsets.searchsorted(row, "right") - 1]
        local_row = row - segment.first_row
        start, stop = segment["document_offsets"][local_row : local_row + 2]
        return segment["term_ids"][start:stop], segment["values"][start:stop]

    def get_entries(self, rows: Array) -> TermEntries:
        """Return the terms of the documents in `rows`."""
        parts = []
        for number, indexes in split_rows_by_segment(self._row_offsets, rows):
            segment = self.segments[number]
            positions, owners = expand_csr_ranges(
                segment["document_offsets"], rows[indexes] - segment.first_row
            )
            if len(indexes) < len(rows):
                owners = indexes.take(owners)
            parts.append(
                TermEntries(owners, segment["term_ids"].take(positions), segment["values"].take(positions))
            )
        if not parts:
            return TermEntries(np.zeros(0, np.intp), np.zeros(0, np.int32), np.zeros(0, self.value_dtype))
        return parts[0] if len(parts) == 1 else TermEntries(*map(np.concatenate, zip(*parts, strict=True)))

    def get_field_lengths(self, field: int) -> Array:
        """Return one field's token counts in each row's summary and description, with shape (rows, 2)."""
        if field not in self._field_lengths:
            parts = [np.zeros((0, 2), np.int32), *(segment["lengths"][:, field] for segment in self.segments)]
            # Column-major, because a query reads one column for every row.
            self._field_lengths[field] = DynamicArray(np.asfortranarray(np.concatenate(parts)))
        return self._field_lengths[field].values

    def _get_segments_below(self, end: int) -> Iterator[TermSegment]:
        return (segment for segment in self.segments if segment.first_row < end)


def _factorize_hashes(hashes: Array) -> tuple[Array, Array]:
    """Return the distinct `hashes` in order of appearance, and each element's index among them."""
    encoded = pa.array(hashes, pa.uint64()).dictionary_encode()
    return encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
