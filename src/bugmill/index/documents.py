"""Documents as hashed terms with counts: the input of an `InvertedIndex`.

A *field* is one analyzer's output, such as words or stack frames. A term's 64-bit hash has its field's number
in the low bits, so that one index holds all fields. Stored models contain these hashes: a model must keep its
fields in the same order.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bugmill.common.arrays import Array
from bugmill.index.arrays import expand_csr_ranges, sizes_to_offsets

FIELD_BITS = 4
MAX_COUNT = 255
_COUNT_BITS = 8
_SUMMARY_INCREMENT = 1 << 20

SUMMARY_COUNTS, DESCRIPTION_COUNTS = np.divmod(np.arange(1 << 2 * _COUNT_BITS), 1 << _COUNT_BITS)
"""Both counts for every packed count. Use them to tabulate a term weighting, and `take` from the table."""

FieldTerms = tuple[Sequence[str], Sequence[str]]
"""A field's terms in the summary, and in the description."""


@dataclass(frozen=True)
class DocumentBatch:
    """Documents in CSR layout: document `i` has the distinct terms `hashes[offsets[i]:offsets[i + 1]]`.

    `values` has one number per term. `encode_documents` gives packed counts: 16 bits, with the count in the
    summary as the high byte and that in the description as the low. Replace them to index weights instead.
    `lengths` has the shape (documents, fields, 2): the token counts of the summary and the description.
    """

    offsets: Array
    hashes: Array
    values: Array
    lengths: Array

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def owners(self) -> Array:
        """Each term's document index."""
        return np.arange(len(self)).repeat(np.diff(self.offsets))

    @property
    def fields(self) -> Array:
        """Each term's field number."""
        return get_hash_fields(self.hashes)

    def take(self, indexes: Array) -> Self:
        positions, _ = expand_csr_ranges(self.offsets, indexes)
        offsets = sizes_to_offsets(np.diff(self.offsets)[indexes])
        return type(self)(offsets, self.hashes[positions], self.values[positions], self.lengths[indexes])

    def slice(self, start: int, stop: int) -> Self:
        offsets = self.offsets[start : stop + 1]
        first, last = offsets[0], offsets[-1]
        return type(self)(
            offsets - first, self.hashes[first:last], self.values[first:last], self.lengths[start:stop]
        )

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        return cls(
            sizes_to_offsets(np.concatenate([np.diff(batch.offsets) for batch in batches])),
            np.concatenate([batch.hashes for batch in batches]),
            np.concatenate([batch.values for batch in batches]),
            np.concatenate([batch.lengths for batch in batches]),
        )


def encode_documents[T](
    analyzers: Sequence[Callable[[T], FieldTerms]], documents: Sequence[T]
) -> DocumentBatch:
    """Analyze `documents` with one analyzer per field, and hash and count their terms."""
    terms: list[str] = []
    counts: list[int] = []
    sizes, lengths = [], []
    for document in documents:
        for analyze in analyzers:
            summary, description = analyze(document)
            # Constructing a Counter is slow, and most metadata fields have at most one term.
            term_counts: dict[str, int] = (
                Counter(description) if len(description) > 1 else dict.fromkeys(description, 1)
            )
            for term in summary:
                term_counts[term] = term_counts.get(term, 0) + _SUMMARY_INCREMENT
            terms += term_counts
            counts += term_counts.values()
            sizes.append(len(term_counts))
            lengths.append((len(summary), len(description)))
    field_count = len(analyzers)
    fields = np.tile(np.arange(field_count), len(documents)).repeat(sizes)
    summary_counts, description_counts = np.divmod(np.array(counts, np.int64), _SUMMARY_INCREMENT)
    packed = np.minimum(summary_counts, MAX_COUNT) << _COUNT_BITS | np.minimum(description_counts, MAX_COUNT)
    return DocumentBatch(
        offsets=sizes_to_offsets(sizes)[::field_count],
        hashes=hash_terms(terms, fields),
        values=packed.astype(np.uint16),
        lengths=np.array(lengths, np.int32).reshape(-1, field_count, 2),
    )


def hash_terms(terms: Iterable[str], fields: Array | int) -> Array:
    """Return the XXH3 hash of each term, with its field number in the low `FIELD_BITS` bits."""
    from xxhash import xxh3_64_intdigest

    hashes = np.fromiter(map(xxh3_64_intdigest, map(str.encode, terms)), np.uint64)
    return np.asarray(hashes << np.uint64(FIELD_BITS) | np.asarray(fields).astype(np.uint64))


def get_hash_fields(hashes: Array) -> Array:
    return np.asarray(hashes.astype(np.uint8) & ((1 << FIELD_BITS) - 1))


def unpack_counts(packed_counts: Array) -> tuple[Array, Array]:
    """Return the counts in the summary, and those in the description."""
    return packed_counts >> _COUNT_BITS, packed_counts & MAX_COUNT
