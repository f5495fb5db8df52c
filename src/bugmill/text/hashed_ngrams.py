"""TF-IDF vectors of hashed n-grams, concatenated over several feature groups.

Hashing needs no vocabulary. Stored `text` models depend on every detail, including the order of the groups.
"""

import re
import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from bugmill.common.sparse_matrices import Sparse
from bugmill.text.idf import compute_smooth_idf
from bugmill.text.tokens import split_subwords, split_words_and_symbols

ItemCodes = NDArray[np.uint32]
"""A sequence of token hashes or code points."""

_MAX_CHARACTERS = 8000
_POSITION_BITS = 13
_MAX_HASH_BITS = 19
_HASH_BITS_PER_TEXT = 6
"""A group has about 2 ** 6 columns per training text, up to 2 ** `_MAX_HASH_BITS` in all."""

_BATCH_SIZE = 128
_IDF_EXPONENT = 0.8
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_WORD_PREFIX_LENGTH = 5
_NUMBER_PREFIX_LENGTHS = range(1, 8)

_NUMBER_PATTERN = re.compile(r"\d{4}-\d\d|\d{4,}")
_SHAPE_TABLE = str.maketrans(string.ascii_letters + string.digits, "a" * 26 + "A" * 26 + "0" * 10)
_REPEATED_SHAPE_PATTERN = re.compile(r"(?<=a)a+|(?<=A)A+")


class FeatureGroup(NamedTuple):
    """The n-grams of the first `max_items` items of one sequence from `_extract_sequences`.

    An occurrence at position p counts 1 / (1 + p / `half_weight_position`). `weight` is the group's share of
    a vector's squared norm.
    """

    sequence_name: str
    ngram_length: int
    half_weight_position: float
    max_items: int
    weight: float


FEATURE_GROUPS = (
    FeatureGroup("words", 1, np.inf, 1000, 0.12),
    FeatureGroup("words", 1, 5, 300, 0.12),
    FeatureGroup("word_prefixes", 2, 5, 600, 0.17),
    FeatureGroup("tokens", 1, 5, 1000, 0.07),
    FeatureGroup("characters", 3, 30, 1200, 0.12),
    FeatureGroup("word_characters", 4, 30, 1200, 0.12),
    FeatureGroup("lower_case_characters", 4, 10, 200, 0.11),
    FeatureGroup("shapes", 4, np.inf, 2000, 0.09),
    FeatureGroup("number_prefixes", 1, np.inf, 300, 0.08),
)
GROUP_COUNT = len(FEATURE_GROUPS)


@dataclass(frozen=True)
class HashedNgramVectorizer:
    """The dot product of two of its vectors is the weighted mean of their cosines in each feature group.

    `document_frequencies` holds, for each column, how many of the `document_count` training texts have it.
    """

    document_frequencies: NDArray[np.int32]
    document_count: int

    @classmethod
    def fit_transform(cls, texts: Sequence[str], advance_progress: Callable[[int], None]) -> Sparse:
        """Return a row for each of `texts`. `advance_progress` receives the size of each finished batch."""
        hash_bits = min(len(texts).bit_length() + _HASH_BITS_PER_TEXT, _MAX_HASH_BITS)
        document_frequencies = np.zeros(GROUP_COUNT << hash_bits, np.int32)
        batch_counts = []
        for batch in batched(texts, _BATCH_SIZE):
            counts = _count_ngrams(batch, hash_bits)
            np.add.at(document_frequencies, counts.indices, np.int32(1))
            batch_counts.append(counts)
            advance_progress(len(batch))
        vectorizer = cls(document_frequencies, len(texts))
        vectors = [vectorizer._apply_tfidf(counts, added_frequency=0) for counts in batch_counts]
        return vstack(vectors, format="csr")

    def transform_text(self, text: str) -> Sparse:
        """Return one row. `text` counts in the document frequencies of its terms, as a training text does."""
        return self._apply_tfidf(_count_ngrams([text], self._hash_bits), added_frequency=1)

    @property
    def _hash_bits(self) -> int:
        return (len(self.document_frequencies) // GROUP_COUNT).bit_length() - 1

    def _apply_tfidf(self, counts: Sparse, added_frequency: int) -> Sparse:
        """Replace `counts` with sqrt(count) * IDF ** 0.8, normalized within each row and group."""
        frequencies = self.document_frequencies[counts.indices] + added_frequency
        squares = counts.data * compute_smooth_idf(frequencies, self.document_count) ** (2 * _IDF_EXPONENT)
        groups = counts.indices >> self._hash_bits
        segments = np.arange(counts.shape[0]).repeat(np.diff(counts.indptr)) * GROUP_COUNT + groups
        group_weights = np.array([group.weight for group in FEATURE_GROUPS])
        counts.data[:] = np.sqrt(squares * group_weights[groups] / np.bincount(segments, squares)[segments])
        return counts


def split_by_group(vectors: Sparse) -> Sparse:
    """Return each row of `vectors` as `GROUP_COUNT` consecutive rows, each with one group's columns."""
    row_count, column_count = vectors.shape
    entries = vectors.tocoo()
    rows = entries.row * GROUP_COUNT + entries.col // (column_count // GROUP_COUNT)
    return csr_array((entries.data, (rows, entries.col)), shape=(row_count * GROUP_COUNT, column_count))


def _extract_sequences(text: str) -> dict[str, ItemCodes]:
    text = text.strip()[:_MAX_CHARACTERS].encode(errors="replace").decode()
    word_text = " ".join(split_subwords(text)).lower()
    words = word_text.split()
    # Build numbers, dates and report numbers that share their leading digits are from the same period.
    number_prefixes = (
        f"{len(number)} {number[:length]}"
        for number in _NUMBER_PATTERN.findall(text)
        for length in _NUMBER_PREFIX_LENGTHS
    )
    return {
        "words": _hash_tokens(words),
        "word_prefixes": _hash_tokens([word[:_WORD_PREFIX_LENGTH] for word in words]),
        "tokens": _hash_tokens(split_words_and_symbols(text)),
        "characters": _encode_code_points(text),
        "word_characters": _encode_code_points(f" {word_text} "),
        "lower_case_characters": _encode_code_points(text.lower()),
        "shapes": _encode_code_points(_REPEATED_SHAPE_PATTERN.sub("", text.translate(_SHAPE_TABLE))),
        "number_prefixes": _hash_tokens(dict.fromkeys(number_prefixes)),
    }


def _hash_tokens(tokens: Iterable[str]) -> ItemCodes:
    return np.fromiter(map(crc32, map(str.encode, tokens)), np.uint32)


def _encode_code_points(text: str) -> ItemCodes:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def _hash_ngrams(
    sequences: list[ItemCodes], ngram_length: int, hash_bits: int
) -> tuple[NDArray[np.int64], ...]:
    """Return the sequence index, the hash and the position of every n-gram in `sequences`."""
    lengths = np.array([len(sequence) for sequence in sequences])
    items = np.concatenate([*sequences, np.zeros(ngram_length, np.uint32)])
    hashes = np.zeros(lengths.sum(), np.uint64)
    for offset in range(ngram_length):
        hashes = (hashes + items[offset : offset + len(hashes)]) * _HASH_MULTIPLIER
    sequence_indexes = np.arange(len(lengths)).repeat(lengths)
    positions = np.arange(len(hashes)) - (lengths.cumsum() - lengths)[sequence_indexes]
    is_complete = positions + ngram_length <= lengths[sequence_indexes]
    truncated_hashes = (hashes[is_complete] >> np.uint64(64 - hash_bits)).astype(np.int64)
    return sequence_indexes[is_complete], truncated_hashes, positions[is_complete]


def _count_ngrams(texts: Sequence[str], hash_bits: int) -> Sparse:
    """Return the position-weighted n-gram counts, with a row for each of `texts`."""
    sequences_by_text = [_extract_sequences(text) for text in texts]
    column_count = GROUP_COUNT << hash_bits
    # Each occurrence is packed as (row, group, hash, position), so that one sort gives the CSR order.
    sort_keys = []
    for group_index, group in enumerate(FEATURE_GROUPS):
        sequences = [by_name[group.sequence_name][: group.max_items] for by_name in sequences_by_text]
        rows, hashes, positions = _hash_ngrams(sequences, group.ngram_length, hash_bits)
        cells = (rows * GROUP_COUNT + group_index) << hash_bits | hashes
        sort_keys.append(cells << _POSITION_BITS | positions)
    cells, positions = np.divmod(np.sort(np.concatenate(sort_keys)), 1 << _POSITION_BITS)
    rows, columns = np.divmod(cells, column_count)
    half_weight_positions = np.array([group.half_weight_position for group in FEATURE_GROUPS])
    weights = 1 / (1 + positions / half_weight_positions[columns >> hash_bits])
    cell_starts = np.flatnonzero(np.diff(cells, prepend=-1))
    data = np.add.reduceat(weights, cell_starts).astype(np.float32)
    indices = columns[cell_starts].astype(np.int32)
    indptr = np.searchsorted(rows[cell_starts], np.arange(len(texts) + 1)).astype(np.int32)
    return csr_array((data, indices, indptr), shape=(len(texts), column_count))
