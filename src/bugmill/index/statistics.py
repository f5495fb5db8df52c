"""Document frequencies and mean field lengths of the first rows of an inverted index."""

import numpy as np

from bugmill.common.arrays import Array
from bugmill.index.arrays import DynamicArray
from bugmill.index.inverted import InvertedIndex
from bugmill.index.segments import TermSegment


class CollectionStatistics:
    """A cursor over an `InvertedIndex` that holds the statistics of the rows below `end`.

    Moving it costs time in proportion to the rows that it passes, so queries are fastest in filing order.
    It follows changes to the index. Threads must not share it without a lock.
    """

    def __init__(self, index: InvertedIndex) -> None:
        self.index = index
        self._reset_counts()

    def _reset_counts(self) -> None:
        self.end, self._revision = 0, self.index.revision
        self._frequencies = DynamicArray(np.zeros(len(self.index.term_fields), np.int32))
        self._total_lengths = np.zeros((self.index.field_count, 2), np.int64)

    @property
    def document_count(self) -> int:
        return self.index.count_documents(self.end)

    @property
    def document_frequencies(self) -> Array:
        """By term id. `seek` changes this array in place."""
        return self._frequencies.values

    @property
    def mean_lengths(self) -> Array:
        """The mean token counts of summaries and descriptions, with shape (fields, 2)."""
        return self._total_lengths / max(self.document_count, 1)

    def seek(self, end: int) -> None:
        if self._revision != self.index.revision:
            self._reset_counts()
        if new_term_count := len(self.index.term_fields) - len(self._frequencies):
            self._frequencies.extend(np.zeros(new_term_count, np.int32))
        low, high = sorted((self.end, end))
        for segment in self.index.segments:
            start, stop = max(low, segment.first_row), min(high, segment.end_row)
            if start < stop:
                sign = 1 if end > self.end else -1
                self._count_rows(segment, start - segment.first_row, stop - segment.first_row, sign)
        self.end = end

    def _count_rows(self, segment: TermSegment, start: int, stop: int, sign: int) -> None:
        """Add (`sign` 1) or subtract (-1) the segment's own rows from `start` to `stop`."""
        self._total_lengths += sign * segment["lengths"][start:stop].sum(0, dtype=np.int64)
        offsets, term_ids = segment["document_offsets"], segment["term_ids"]
        frequencies = self._frequencies.values
        if segment.stored.record and stop - start > len(segment) // 2:
            # The sizes of the posting lists count the whole segment without reading its documents.
            frequencies[segment["posting_terms"]] += sign * np.diff(segment["posting_offsets"])
            for excluded_terms in (term_ids[: offsets[start]], term_ids[offsets[stop] :]):
                np.add.at(frequencies, excluded_terms, np.int32(-sign))
        else:
            np.add.at(frequencies, term_ids[offsets[start] : offsets[stop]], np.int32(sign))
