"""Feature extraction for the pairs ranker: from two reports alone, and from the earlier one's history."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple, Self

import numpy as np

from bugmill.common.arrays import Array
from bugmill.common.timestamps import to_microseconds
from bugmill.index import InvertedIndex
from bugmill.index.statistics import CollectionStatistics
from bugmill.models.pairs.base import compute_days_apart, get_distinct_reports
from bugmill.models.rows import Pair, ReportAtCreation
from bugmill.models.similarity.clusters import ClusterCursor
from bugmill.models.similarity.embedding import VECTOR_NORM, ProjectedEncoder
from bugmill.models.similarity.events import load_event_log
from bugmill.models.similarity.projection import sample_evenly
from bugmill.models.similarity.status_features import STATUS_FEATURES, compute_status_features
from bugmill.models.similarity.term_vectors import TermMatcher, TermVector, build_inverted_index
from bugmill.models.similarity.text_features import (
    AGE_FEATURES,
    EMBEDDING_FEATURE,
    METADATA_FEATURES,
    RANKER_FIELDS,
    TEXT_FEATURES,
    WORD_FIELD,
    SimilarityFeatures,
    compute_age_features,
    compute_column_means,
    fill_missing,
    stack_features,
)
from bugmill.snapshot import Snapshot

FEATURE_NAMES = (
    *TEXT_FEATURES,
    EMBEDDING_FEATURE,
    *AGE_FEATURES,
    # Negatives are sampled so that the project carries no information.
    *(name for name in METADATA_FEATURES if name != "project"),
    "bias",
)
"""The columns of `PairFeatures.matrix`, by the names under which their weights are stored."""

_BATCH_SIZE = 2048
_METADATA_SAMPLE_SIZE = 100
_MAX_UNCACHED_REPORTS = 100
"""A few reports are a user's query, whose vectors are not written to the cache."""
_IMPUTED_DAYS_APART = 200
"""Used if either report lacks a filing time. This gap is evidence neither for nor against."""


@dataclass(frozen=True)
class CorpusStatistics:
    """Statistics of `document_count` training reports, which are frozen in the model.

    `term_hashes` are sorted, and cover the terms that occur in several reports. `mean_metadata_cosines` are
    the means over pairs of training reports, which a missing value is imputed with.
    """

    term_hashes: Array
    document_frequencies: Array
    document_count: int
    mean_metadata_cosines: Array

    @classmethod
    def from_reports(cls, reports: Sequence[ReportAtCreation]) -> Self:
        index = _index_reports(reports)
        statistics, matcher = CollectionStatistics(index), TermMatcher(index)
        statistics.seek(len(reports))
        frequencies, hashes = statistics.document_frequencies, index.get_term_hashes()
        # The placeholder for unknown terms keeps the arrays from being empty.
        term_ids = np.append(0, np.flatnonzero(frequencies > 1))
        term_ids = term_ids[hashes[term_ids].argsort()]
        rows = np.array(sample_evenly(range(len(reports)), _METADATA_SAMPLE_SIZE))
        similarities = (
            SimilarityFeatures(
                index, matcher, TermVector.from_row(index, row), rows, frequencies, len(reports)
            )
            for row in rows.tolist()
        )
        cosines = np.vstack([similarity.get_metadata_cosines() for similarity in similarities])
        return cls(hashes[term_ids], frequencies[term_ids], len(reports), compute_column_means(cosines))

    def get_document_frequencies(self, hashes: Array) -> Array:
        """Return the frequency for each of `hashes`. A term that was not stored counts as occurring once."""
        indexes = self.term_hashes.searchsorted(hashes).clip(max=len(self.term_hashes) - 1)
        return np.where(self.term_hashes[indexes] == hashes, self.document_frequencies[indexes], 1)


class PairFeatures(NamedTuple):
    """A `matrix` of pairs by `FEATURE_NAMES`, and whether both reports of each pair have words."""

    matrix: Array
    have_words: Array


def extract_pair_features(
    pairs: Sequence[Pair], corpus: CorpusStatistics, encoder: ProjectedEncoder | None
) -> PairFeatures:
    """Return the features of one or more `pairs`. Training and `compare` both call this."""
    batches = [_extract_batch_features(batch, corpus, encoder) for batch in batched(pairs, _BATCH_SIZE)]
    return PairFeatures(*map(np.concatenate, zip(*batches, strict=True)))


def _extract_batch_features(
    pairs: Sequence[Pair], corpus: CorpusStatistics, encoder: ProjectedEncoder | None
) -> PairFeatures:
    reports = get_distinct_reports(pairs)
    rows_by_report = {report: row for row, report in enumerate(reports)}
    pair_rows = np.array([[rows_by_report[report] for report in pair] for pair in pairs])
    index = _index_reports(reports)
    matcher, frequencies = TermMatcher(index), corpus.get_document_frequencies(index.get_term_hashes())
    text_features, metadata_cosines = [], []
    for rows in pair_rows:
        first = TermVector.from_row(index, rows[0])
        similarity = SimilarityFeatures(index, matcher, first, rows[1:], frequencies, corpus.document_count)
        text_features.append(similarity.compute_text_features())
        metadata_cosines.append(similarity.get_metadata_cosines())

    columns = {name: np.concatenate([features[name] for features in text_features]) for name in TEXT_FEATURES}
    columns[EMBEDDING_FEATURE] = np.zeros(len(pairs))
    if encoder:
        vectors = encoder.embed_reports(reports, use_cache=len(reports) > _MAX_UNCACHED_REPORTS)
        columns[EMBEDDING_FEATURE] = vectors[pair_rows].prod(1).sum(1) / VECTOR_NORM**2
    days_apart = np.nan_to_num([compute_days_apart(*pair) for pair in pairs], nan=_IMPUTED_DAYS_APART)
    columns |= compute_age_features(days_apart, columns["words"], columns[EMBEDDING_FEATURE])
    centered_cosines = fill_missing(np.vstack(metadata_cosines) - corpus.mean_metadata_cosines)
    columns |= dict(zip(METADATA_FEATURES, centered_cosines.T, strict=True))
    columns["bias"] = np.ones(len(pairs))
    report_has_words = index.get_field_lengths(WORD_FIELD).any(1)
    return PairFeatures(stack_features(columns, FEATURE_NAMES), report_has_words[pair_rows].all(1))


def _index_reports(reports: Sequence[ReportAtCreation]) -> InvertedIndex:
    return build_inverted_index(RANKER_FIELDS, map(list, batched(reports, _BATCH_SIZE)))


class StatusLookup:
    """The status of a pair's earlier report when the later one was filed. Threads may share it."""

    def __init__(self, snapshot: Snapshot, *, with_resolutions: bool) -> None:
        self._log, _ = load_event_log(snapshot, with_resolutions=with_resolutions)
        self._cluster_cursor, self._lock = ClusterCursor(self._log), threading.Lock()

    def extract_features(self, pairs: Sequence[Pair]) -> Array:
        """Return pairs by `STATUS_FEATURES`: NaN unless both reports are dated and the log has the earlier.

        The cluster features are left out. Splits share no cluster, so test negatives are mostly singletons.
        """
        queries = []
        for pair_index, pair in enumerate(pairs):
            filings = sorted(
                (to_microseconds(report.created_at), report.key) for report in pair if report.created_at
            )
            if len(filings) == len(pair):
                (_, earlier_key), (later_time, _) = filings
                if earlier_key in self._log.rows:
                    queries.append((later_time, self._log.rows[earlier_key], pair_index))
        features = np.full((len(pairs), len(STATUS_FEATURES)), np.nan)
        with self._lock:
            for time, row, pair_index in sorted(queries):
                clusters = self._cluster_cursor.get_clusters(self._log.as_of(time))
                columns = compute_status_features(self._log, clusters, np.array([row]), time)
                features[pair_index] = stack_features(columns, STATUS_FEATURES)[0]
        return features
