"""Finds identical texts by hash, and near-identical ones by MinHash with locality-sensitive hashing."""

import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bugmill.datasets.arrays import IntArray, Mask
from bugmill.datasets.tokenization import normalize_texts, split_tokens

NO_MATCH = -1

_MIN_JACCARD_SIMILARITY = 0.8
"""Of the word bigrams of near-identical texts, as MinHash estimates it."""
_SIGNATURE_LENGTH = 96
_BAND_LENGTH = 4
"""Four 16-bit hashes make one 64-bit sort key."""
_MAX_TOKENS = 5000
_HASH_PARAMETERS = np.random.RandomState(0).randint(2**32, size=(_SIGNATURE_LENGTH, 2), dtype=np.uint32)
_HASH_PARAMETERS |= np.uint32(1)
_FIBONACCI_MULTIPLIER_32 = np.uint32(0x9E3779B1)
_FIBONACCI_MULTIPLIER_64 = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class TextFingerprints:
    """A digest and a MinHash signature for each report. They ignore case, whitespace and punctuation."""

    digests: IntArray
    signatures: NDArray[np.uint16]
    is_empty: Mask

    @classmethod
    def from_batches(cls, batches: Iterable[pa.RecordBatch], report_count: int) -> "TextFingerprints":
        """Fingerprint the `summary` and `description` in `batches`, which have `report_count` rows in all."""
        digests, is_empty = np.empty(report_count, np.int64), np.empty(report_count, bool)
        signatures = np.empty((report_count, _SIGNATURE_LENGTH), np.uint16)
        start = 0
        for batch in batches:
            rows = slice(start, start + len(batch))
            texts = normalize_texts(pc.binary_join_element_wise(batch["summary"], batch["description"], " "))
            digests[rows] = _compute_digests(texts)
            signatures[rows] = _compute_signatures(pc.list_slice(split_tokens(texts), 0, _MAX_TOKENS))
            is_empty[rows] = pc.equal(texts, "")
            start = rows.stop
        return cls(digests, signatures, is_empty)

    def find_identical(self, queries: IntArray, candidates: IntArray) -> IntArray:
        """Return, for each of `queries`, another report of `candidates` with its text, or `NO_MATCH`."""
        matches = np.full(len(queries), NO_MATCH)
        if not len(candidates):
            return matches
        candidates = candidates[np.argsort(self.digests[candidates], kind="stable")]
        positions = np.searchsorted(self.digests[candidates], self.digests[queries])
        for offset in (1, 0):  # The first equal digest may be the query's own.
            others = candidates[np.minimum(positions + offset, len(candidates) - 1)]
            is_equal = self.digests[others] == self.digests[queries]
            is_match = is_equal & (others != queries) & ~self.is_empty[queries]
            matches[is_match] = others[is_match]
        return matches

    def find_near_identical(self, queries: IntArray, candidates: IntArray) -> IntArray:
        """Return, for each of `queries`, another report of `candidates` with a similar text, or `NO_MATCH`.

        Each band is sorted, and a query is compared only with its two neighbors, so a template that thousands
        of reports share costs no more than any other text.
        """
        matches, bands = np.full(len(queries), NO_MATCH), self.signatures.view(np.uint64)
        candidates = candidates[~self.is_empty[candidates]]
        if not len(candidates):
            return matches
        for band in range(_SIGNATURE_LENGTH // _BAND_LENGTH):
            # Half of the adjacent band orders the texts that agree on this one.
            sort_keys = (bands[:, band] * _FIBONACCI_MULTIPLIER_64 >> 32 << 32) | bands[:, band - 1] >> 32
            ordered = candidates[np.argsort(sort_keys[candidates], kind="stable")]
            positions = np.searchsorted(sort_keys[ordered], sort_keys[queries])
            for offset in (-1, 0):
                others = ordered[np.clip(positions + offset, 0, len(ordered) - 1)]
                shares_band = bands[others, band] == bands[queries, band]
                rows = np.flatnonzero((matches == NO_MATCH) & shares_band & (others != queries))
                similarities = (self.signatures[others[rows]] == self.signatures[queries[rows]]).mean(axis=1)
                similar_rows = rows[similarities >= _MIN_JACCARD_SIMILARITY]
                matches[similar_rows] = others[similar_rows]
        return matches

    def find_repeated_texts(self, mask: Mask) -> Mask:
        """Return the reports in `mask` whose text is identical or near-identical to an earlier one's."""
        is_kept = mask.copy()
        for find_matches in (self.find_identical, self.find_near_identical):
            # Dropping a text gives its neighbors new neighbors, so one search is not enough.
            while True:
                reports = np.flatnonzero(is_kept)
                matches = find_matches(reports, reports)
                if (matches == NO_MATCH).all():
                    break
                is_kept[np.maximum(reports, matches)[matches != NO_MATCH]] = False
        return mask & ~is_kept


def _compute_digests(texts: pa.Array) -> IntArray:
    digests = (hashlib.blake2b(text, digest_size=8).digest() for text in texts.cast(pa.binary()).to_pylist())
    return np.frombuffer(b"".join(digests), np.int64)


def _compute_signatures(token_lists: pa.ListArray) -> NDArray[np.uint16]:
    """Return the MinHash signature of each list's bigrams. No list may be empty."""
    tokens = token_lists.flatten().dictionary_encode()
    vocabulary = tokens.dictionary.cast(pa.binary()).to_pylist()
    token_hashes = np.array(list(map(zlib.crc32, vocabulary)), np.uint32)[np.asarray(tokens.indices)]
    starts = np.asarray(token_lists.offsets)[:-1]
    previous_hashes = np.roll(token_hashes, 1)
    previous_hashes[starts] = 0
    bigram_hashes = previous_hashes * _FIBONACCI_MULTIPLIER_32 + token_hashes
    bigram_hashes ^= bigram_hashes >> 15
    columns = [
        np.minimum.reduceat((bigram_hashes ^ salt) * factor, starts) for salt, factor in _HASH_PARAMETERS
    ]
    minima = np.stack(columns, axis=1)
    return np.asarray(minima ^ minima >> 16).astype(np.uint16)
