"""Okapi BM25 on stemmed words, with Lucene's formula, as in a tracker's own search."""

import numpy as np

from bugmill.index.documents import DESCRIPTION_COUNTS, SUMMARY_COUNTS
from bugmill.models.fields import extract_english_words, order_fields
from bugmill.models.retrieval.base import MAX_HITS, RetrievalModel, ScoredCandidates
from bugmill.models.retrieval.query import Query
from bugmill.models.similarity.text_features import WORD_FIELD
from bugmill.text.idf import compute_bm25_idf

K1, B = 1.5, 0.75
BASELINE_FIELDS = order_fields({WORD_FIELD: ("english_words", extract_english_words)})

_TERM_FREQUENCIES = (SUMMARY_COUNTS + DESCRIPTION_COUNTS).astype(np.float32)
_LOGIT_SCALE = 20
"""Scores are divided by the query's upper bound, then multiplied by this to resemble logits."""


class Bm25(RetrievalModel):
    fields = BASELINE_FIELDS

    def score_candidates(self, query: Query) -> ScoredCandidates:
        statistics = query.statistics
        frequencies = statistics.document_frequencies[query.terms.term_ids]
        idf = compute_bm25_idf(frequencies, statistics.document_count)
        term_weights = idf * _TERM_FREQUENCIES[query.terms.counts]

        lengths = np.add(*self.index.terms.get_field_lengths(WORD_FIELD)[: query.end].T, dtype=np.float32)
        mean_length = statistics.mean_lengths.sum() or 1
        length_norms = K1 * (1 - B) + lengths * np.float32(K1 * B / mean_length)
        postings = query.get_postings(query.terms.term_ids)
        saturated_frequencies = _TERM_FREQUENCIES.take(postings.values)
        saturated_frequencies /= saturated_frequencies + length_norms.take(postings.rows)

        scores = postings.compute_scores(saturated_frequencies, term_weights)
        rows = query.select_top_rows(scores, MAX_HITS)
        return ScoredCandidates(query, rows, _LOGIT_SCALE * scores[rows] / (term_weights.sum() or 1))
