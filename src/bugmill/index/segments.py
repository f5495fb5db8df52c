"""Sequences of immutable segments that each hold a range of rows, and an inverted index's segment."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from bugmill.common.arrays import Array
from bugmill.index.arrays import expand_csr_ranges, group_by_key, sizes_to_offsets
from bugmill.index.storage import Segment

MAX_SEGMENT_ROWS = 1 << 16
"""This bounds the memory of a build, and the cost of a merge, an update or a removal."""


def split_rows_by_segment(row_offsets: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    """Yield each segment that holds some of `rows`, with their indexes in `rows`."""
    if len(row_offsets) == 2:
        yield 0, np.arange(len(rows))
        return
    numbers = row_offsets.searchsorted(rows, "right") - 1
    for number in np.flatnonzero(np.bincount(numbers)).tolist():
        yield number, np.flatnonzero(numbers == number)


def check_rows(rows: Array, row_count: int, replacement_count: int) -> None:
    """Raise `ValueError` unless `rows` are `replacement_count` distinct existing rows."""
    if len(rows) != replacement_count or len(np.unique(rows[(rows >= 0) & (rows < row_count)])) != len(rows):
        raise ValueError(f"rows must be {replacement_count} distinct numbers in [0, {row_count}).")


class TermSegment:
    """The documents from `first_row` on. Its stored arrays are:

    - the forward index in CSR layout: `document_offsets`, `term_ids` and `values`, with `lengths`;
    - the dictionary of the terms that this segment introduced: sorted `dictionary_hashes`, and
      `dictionary_ids`;
    - the posting lists, computed on first use: sorted `posting_terms`, `posting_offsets`, `posting_rows` and
      `posting_values`.
    """

    def __init__(self, first_row: int, stored: Segment) -> None:
        self.first_row, self.stored = first_row, stored
        self.end_row = first_row + len(stored.arrays["lengths"])

    def __len__(self) -> int:
        return self.end_row - self.first_row

    def __getitem__(self, name: str) -> Array:
        if name not in self.stored.arrays:
            self.invert()
        return self.stored.arrays[name]

    @classmethod
    def create(
        cls, first_row: int, documents: tuple[Array, Array, Array, Array], dictionary: tuple[Array, Array]
    ) -> Self:
        """Build from (offsets, term ids, values, lengths), and the (hashes, ids) of new terms."""
        offsets, term_ids, values, lengths = documents
        hashes, ids = dictionary
        order = hashes.argsort()
        arrays = {
            "document_offsets": offsets,
            "term_ids": term_ids,
            "values": values,
            "lengths": lengths,
            "dictionary_hashes": hashes[order],
            "dictionary_ids": ids[order],
        }
        return cls(first_row, Segment(arrays))

    @classmethod
    def merge(cls, segments: Sequence["TermSegment"]) -> Self:
        def concatenate(name: str) -> Array:
            return np.concatenate([segment[name] for segment in segments])

        offsets = sizes_to_offsets(np.concatenate([np.diff(each["document_offsets"]) for each in segments]))
        documents = (offsets, concatenate("term_ids"), concatenate("values"), concatenate("lengths"))
        dictionary = (concatenate("dictionary_hashes"), concatenate("dictionary_ids"))
        return cls.create(segments[0].first_row, documents, dictionary)

    def replace_documents(self, rows: Array, replacements: "TermSegment") -> Self:
        """Return a copy in which the documents of `replacements` replace those in `rows`."""
        merged = self.merge([self, replacements])
        sources = np.arange(len(self))
        sources[rows - self.first_row] = len(self) + np.arange(len(rows))
        positions, _ = expand_csr_ranges(merged["document_offsets"], sources)
        arrays = {
            "document_offsets": sizes_to_offsets(np.diff(merged["document_offsets"])[sources]),
            "term_ids": merged["term_ids"][positions],
            "values": merged["values"][positions],
            "lengths": merged["lengths"][sources],
        }
        return type(self)(self.first_row, Segment(merged.stored.arrays | arrays))

    def remove_from_dictionary(self, term_ids: Array) -> Self:
        is_kept = ~np.isin(self["dictionary_ids"], term_ids)
        if is_kept.all():
            return self
        arrays = {name: self[name][is_kept] for name in ("dictionary_hashes", "dictionary_ids")}
        return type(self)(self.first_row, Segment(self.stored.arrays | arrays))

    def invert(self) -> None:
        """Compute the posting lists, unless they exist."""
        arrays = self.stored.arrays
        if "posting_terms" in arrays:
            return
        order, terms, offsets = group_by_key(arrays["term_ids"])
        rows = np.arange(self.first_row, self.end_row, dtype=np.int32).repeat(
            np.diff(arrays["document_offsets"])
        )
        self.stored.arrays = arrays | {
            "posting_terms": terms,
            "posting_offsets": offsets.astype(np.int32),
            "posting_rows": rows.take(order),
            "posting_values": arrays["values"].take(order),
        }

    def find_postings(self, term_ids: Array) -> tuple[Array, Array]:
        """Return the start and stop of each term's posting list. They are equal for an absent term."""
        terms, offsets = self["posting_terms"], self["posting_offsets"]
        indexes = terms.searchsorted(term_ids)
        starts = offsets[indexes]
        if not len(terms):
            return starts, starts
        return starts, offsets[indexes + (terms.take(indexes, mode="clip") == term_ids)]
