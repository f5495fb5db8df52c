"""Stage 1 of the ranker, candidate generation: a cheap score for every earlier report."""

import numpy as np

from bugmill.common.arrays import Array
from bugmill.common.timestamps import MICROSECONDS_PER_DAY, NEVER
from bugmill.index.documents import unpack_counts
from bugmill.index.postings import select_terms_within_budget
from bugmill.models.retrieval.query import Query
from bugmill.models.retrieval.report_index import ReportIndex
from bugmill.models.similarity.text_features import (
    SUMMARY_BOOST,
    TERM_FREQUENCY_WEIGHTS,
    WORD_FIELD,
)
from bugmill.text.idf import compute_laplace_idf_float32

CANDIDATE_COUNT = 200

# These weights decide only which reports reach the next stage.
_EMBEDDING_WEIGHT = 13
_WORD_WEIGHT = 5.5
_WORD_WEIGHT_WITHOUT_ENCODER = 14
_LOG_AGE_WEIGHT = np.float32(-0.7)
_OPEN_WEIGHT = np.float32(1.8)

_DESCRIPTION_TOKEN_SQUARED_WEIGHT = 0.5
_SQUARED_NORM_SMOOTHING = 4


def generate_candidates(index: ReportIndex, query: Query) -> Array:
    """Return the rows that are best by shared words, embedding cosine, and their cluster's age and status."""
    clusters = index.get_clusters(query)
    scores = _compute_log_ages(clusters.latest_filing_times[: query.end], query.time)
    scores *= _LOG_AGE_WEIGHT
    scores += _OPEN_WEIGHT * (clusters.resolution_times[: query.end] == NEVER)
    word_weight: float = _WORD_WEIGHT_WITHOUT_ENCODER
    if query.embedding_cosines is not None:
        scores += _EMBEDDING_WEIGHT * query.embedding_cosines
        word_weight = _WORD_WEIGHT
    scores += word_weight * _approximate_word_cosines(index, query)
    return query.select_top_rows(scores, CANDIDATE_COUNT)


def _compute_log_ages(filing_times: Array, time: int) -> Array:
    """Return log(1 + age in days). It covers every earlier report, so it works in place."""
    days = np.subtract(time, filing_times, out=np.empty(len(filing_times), np.float32))
    days *= np.float32(1 / MICROSECONDS_PER_DAY)
    days += 1
    days[days < 1] = 1
    return np.asarray(np.log(days, out=days))


def _approximate_word_cosines(index: ReportIndex, query: Query) -> Array:
    """Return TF-IDF cosines with every earlier report, whose norm is estimated from its token counts.

    Exact norms change with every new report. The estimate is scaled so that a copy of the query scores 1.
    """
    words = query.terms.select_field(WORD_FIELD)
    frequencies = query.statistics.document_frequencies.take(words.term_ids)
    idf = compute_laplace_idf_float32(frequencies, query.statistics.document_count)
    term_weights = idf * TERM_FREQUENCY_WEIGHTS.take(words.counts)
    summary_counts, description_counts = unpack_counts(words.counts)
    query_norm = _estimate_norms(summary_counts.sum(), description_counts.sum())
    term_weights *= idf * query_norm / max(term_weights @ term_weights, 1e-9)

    selected = select_terms_within_budget(frequencies)
    postings = query.get_postings(words.term_ids[selected])
    dot_products = postings.compute_scores(
        TERM_FREQUENCY_WEIGHTS.take(postings.values), term_weights[selected]
    )
    summary_lengths, description_lengths = index.terms.get_field_lengths(WORD_FIELD)[: query.end].T
    return np.asarray(dot_products / _estimate_norms(summary_lengths, description_lengths))


def _estimate_norms(summary_lengths: Array, description_lengths: Array) -> Array:
    squared_norms = SUMMARY_BOOST**2 * summary_lengths.astype(np.float32)
    squared_norms += _DESCRIPTION_TOKEN_SQUARED_WEIGHT * description_lengths.astype(np.float32)
    return np.asarray(np.sqrt(squared_norms + _SQUARED_NORM_SMOOTHING))
