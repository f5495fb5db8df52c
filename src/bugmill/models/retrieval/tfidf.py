"""The cosine of TF-IDF vectors of stemmed words, with sublinear TF and smoothed point-in-time IDF."""

import numpy as np

from bugmill.common.arrays import Array
from bugmill.index.documents import DESCRIPTION_COUNTS, SUMMARY_COUNTS
from bugmill.models.retrieval.base import RetrievalModel, ScoredCandidates
from bugmill.models.retrieval.bm25 import BASELINE_FIELDS
from bugmill.models.retrieval.query import Query
from bugmill.models.similarity.text_features import WORD_FIELD
from bugmill.text.idf import compute_smooth_idf

_CANDIDATE_COUNT = 500
_LOGIT_SCALE = 15
_SUMMARY_WEIGHT = 3
_SUMMARY_TOKEN_SQUARED_WEIGHT = 4
_SUBLINEAR_FREQUENCIES = 1 + np.log((_SUMMARY_WEIGHT * SUMMARY_COUNTS + DESCRIPTION_COUNTS).clip(1))


class Tfidf(RetrievalModel):
    """Norms change with every new report. So estimated norms select candidates, and exact norms rank them."""

    fields = BASELINE_FIELDS

    def score_candidates(self, query: Query) -> ScoredCandidates:
        query_idf = _compute_idf(query, query.terms.term_ids)
        query_weights = _SUBLINEAR_FREQUENCIES[query.terms.counts] * query_idf
        postings = query.get_postings(query.terms.term_ids)
        products = postings.compute_scores(
            _SUBLINEAR_FREQUENCIES.take(postings.values), query_weights * query_idf
        )

        summary_lengths, description_lengths = self.index.terms.get_field_lengths(WORD_FIELD)[: query.end].T
        estimated_norms = np.sqrt(1 + _SUMMARY_TOKEN_SQUARED_WEIGHT * summary_lengths + description_lengths)
        rows = query.select_top_rows(products / estimated_norms, _CANDIDATE_COUNT)

        entries = self.index.terms.get_entries(rows)
        entry_weights = _SUBLINEAR_FREQUENCIES.take(entries.values) * _compute_idf(query, entries.term_ids)
        squared_norms = np.bincount(entries.owners, entry_weights**2, len(rows))
        norms = np.sqrt(squared_norms * (query_weights @ query_weights)).clip(1e-9)
        return ScoredCandidates(query, rows, _LOGIT_SCALE * products[rows] / norms)


def _compute_idf(query: Query, term_ids: Array) -> Array:
    """Return scikit-learn's smoothed IDF, as of the query."""
    frequencies = query.statistics.document_frequencies.take(term_ids)
    return compute_smooth_idf(frequencies, query.statistics.document_count)
