"""TF-IDF similarities and age features between one report and several others.

Features are returned by the names under which `model.json` and `weights.json` store their weights.
"""

from collections.abc import Sequence

import numpy as np

from bugmill.common.arrays import Array, Arrays
from bugmill.index import InvertedIndex
from bugmill.index.documents import DESCRIPTION_COUNTS, MAX_COUNT, SUMMARY_COUNTS
from bugmill.models import fields
from bugmill.models.similarity.term_vectors import TermMatcher, TermVector
from bugmill.text.idf import compute_laplace_idf_float32

RANKER_FIELDS = fields.order_fields(
    {
        0: ("words", fields.extract_words),
        1: ("phrases", fields.extract_word_bigrams),
        2: ("letters", fields.extract_character_ngrams),
        3: ("names", fields.extract_identifiers),
        4: ("frames", fields.extract_frames),
        5: ("project", fields.create_metadata_extractor("project", with_parts=True)),
        6: ("components", fields.create_metadata_extractor("components", with_parts=True)),
        7: ("versions", fields.create_metadata_extractor("versions", with_parts=True)),
        8: ("reporter", fields.create_metadata_extractor("reporter", with_parts=True)),
        9: ("type", fields.create_metadata_extractor("type", with_parts=True)),
        10: ("priority", fields.create_metadata_extractor("priority", with_parts=True)),
        11: ("severity", fields.create_metadata_extractor("severity", with_parts=True)),
    }
)
"""A field's name is also the name of its cosine feature."""

WORD_FIELD, BIGRAM_FIELD = 0, 1
_TEXT_FIELD_COUNT = 5
_TEXT_FIELD_NAMES = tuple(RANKER_FIELDS)[:_TEXT_FIELD_COUNT]

METADATA_FEATURES = tuple(RANKER_FIELDS)[_TEXT_FIELD_COUNT:]
TEXT_FEATURES = (*_TEXT_FIELD_NAMES, "summaries", "summary_words", "rarest_phrase")
EMBEDDING_FEATURE = "meaning"
AGE_FEATURES = ("age", "same_month", "same_year", "words_by_age", "meaning_by_age")

SUMMARY_BOOST = 1.5
TERM_FREQUENCY_WEIGHTS = (np.log1p(DESCRIPTION_COUNTS) + SUMMARY_BOOST * (SUMMARY_COUNTS > 0)).astype(
    np.float32
)
"""The TF factor of a term's weight, by its packed counts."""

_EPSILON = 1e-9
_MONTH_DAYS, _YEAR_DAYS = 30, 365


class SimilarityFeatures:
    """Compares `query` with the candidates in `rows` of an index over `RANKER_FIELDS`.

    `document_frequencies` are by term id, among `document_count` reports. An *entry* is one term of one
    candidate, and a *match* is an entry whose term the query has too.
    """

    def __init__(
        self,
        index: InvertedIndex,
        matcher: TermMatcher,
        query: TermVector,
        rows: Array,
        document_frequencies: Array,
        document_count: int,
    ) -> None:
        self._matcher, self._query = matcher, query
        self._candidate_count, self._document_count = len(rows), document_count
        self._query_idf = compute_laplace_idf_float32(
            document_frequencies.take(query.term_ids), document_count
        )
        self._query_weights = self._query_idf * TERM_FREQUENCY_WEIGHTS.take(query.counts)

        self._entries = entries = index.get_entries(rows)
        self._entry_fields = index.term_fields.take(entries.term_ids)
        self._entry_idf = compute_laplace_idf_float32(
            document_frequencies.take(entries.term_ids), document_count
        )
        self._entry_weights = self._entry_idf * TERM_FREQUENCY_WEIGHTS.take(entries.values)

        self._matches, self._query_matches = matcher.match_terms(query.term_ids, entries.term_ids)
        self._match_owners = entries.owners.take(self._matches)
        self._field_cosines = self._compute_field_cosines()

    def compute_text_features(self) -> Arrays:
        """Return the `TEXT_FEATURES`, which are symmetric in the two reports."""
        root_cosines = np.sqrt(fill_missing(self._field_cosines[:, :_TEXT_FIELD_COUNT]))
        summary_cosines, summary_coverage = self._compare_summaries()
        return dict(zip(_TEXT_FIELD_NAMES, root_cosines.T, strict=True)) | {
            "summaries": summary_cosines,
            "summary_words": summary_coverage,
            "rarest_phrase": self._compute_max_bigram_idf(),
        }

    def get_metadata_cosines(self) -> Array:
        """Return a column for each of `METADATA_FEATURES`, with NaN where either report lacks the field."""
        return self._field_cosines[:, _TEXT_FIELD_COUNT:]

    def compute_local_idf_cosines(self) -> Array:
        """Return the root of the word cosine under the geometric mean of the global IDF and a local IDF.

        The local IDF is taken over the candidates, so it discounts the words that most of them share.
        """
        word_entries = np.flatnonzero(self._entry_fields == WORD_FIELD)
        local_frequencies = self._matcher.count_terms(self._entries.term_ids.take(word_entries))
        entry_local_idf = np.zeros_like(self._entry_idf)
        entry_local_idf[word_entries] = compute_laplace_idf_float32(local_frequencies, self._candidate_count)
        query_local_idf = np.full_like(self._query_idf, np.log(self._candidate_count + 2))
        query_local_idf[self._query_matches] = entry_local_idf[self._matches]
        query_local_idf *= self._query.fields == WORD_FIELD

        entry_weights = self._entry_weights * np.sqrt(entry_local_idf / self._entry_idf)
        query_weights = self._query_weights * np.sqrt(query_local_idf / self._query_idf)
        squared_norms = self._compute_squared_norms(word_entries, entry_weights)
        cosines = self._compute_cosines(entry_weights[self._matches], squared_norms, query_weights)
        return np.asarray(np.sqrt(cosines))

    def _compute_field_cosines(self) -> Array:
        """Return TF-IDF cosines of shape (candidates, fields), with NaN where either field is empty."""
        field_count = len(RANKER_FIELDS)
        cell_count = self._candidate_count * field_count
        cells = self._entries.owners * field_count + self._entry_fields
        products = self._entry_weights[self._matches] * self._query_weights[self._query_matches]
        dot_products = np.bincount(cells[self._matches], products, cell_count).reshape(-1, field_count)
        squared_norms = np.bincount(cells, self._entry_weights**2, cell_count).reshape(-1, field_count)
        query_squared_norms = np.bincount(self._query.fields, self._query_weights**2, field_count)
        norms = np.sqrt(squared_norms * query_squared_norms)
        return np.asarray(dot_products / np.where(norms > 0, norms, np.nan))

    def _compare_summaries(self) -> tuple[Array, Array]:
        """Return the IDF-weighted cosine of the summaries' words, and their coverage.

        Coverage is the share of one summary that occurs anywhere in the other report, summed both ways.
        """
        is_summary_word = (self._entries.values > MAX_COUNT) & (self._entry_fields == WORD_FIELD)
        squared_norms = self._compute_squared_norms(np.flatnonzero(is_summary_word), self._entry_idf)
        match_weights = self._entry_idf[self._matches] * is_summary_word[self._matches]
        query = self._query
        query_weights = self._query_idf * ((query.counts > MAX_COUNT) & (query.fields == WORD_FIELD))
        query_squared_norm = max((query_weights**2).sum(dtype=float), _EPSILON)

        query_coverage = self._sum_matches(query_weights[self._query_matches] ** 2) / query_squared_norm
        candidate_coverage = self._sum_matches(match_weights**2) / np.maximum(squared_norms, _EPSILON)
        cosines = self._compute_cosines(match_weights, squared_norms, query_weights)
        return cosines, query_coverage + candidate_coverage

    def _compute_max_bigram_idf(self) -> Array:
        """Return the IDF of the rarest shared bigram, relative to the highest possible IDF."""
        bigram_idf = self._entry_idf[self._matches] * (self._entry_fields[self._matches] == BIGRAM_FIELD)
        max_idf = np.zeros(self._candidate_count, np.float32)
        np.maximum.at(max_idf, self._match_owners, bigram_idf)
        return np.asarray(max_idf / np.log(self._document_count + 2))

    def _compute_cosines(self, match_weights: Array, squared_norms: Array, query_weights: Array) -> Array:
        dot_products = self._sum_matches(match_weights * query_weights[self._query_matches])
        norms = np.sqrt(squared_norms * (query_weights**2).sum(dtype=float))
        return np.asarray(dot_products / np.maximum(norms, _EPSILON))

    def _sum_matches(self, match_values: Array) -> Array:
        return np.bincount(self._match_owners, match_values, self._candidate_count)

    def _compute_squared_norms(self, entry_indexes: Array, entry_weights: Array) -> Array:
        owners = self._entries.owners.take(entry_indexes)
        return np.bincount(owners, entry_weights.take(entry_indexes) ** 2, self._candidate_count)


def compute_age_features(days: Array, word_similarities: Array, embedding_cosines: Array) -> Arrays:
    """Return the `AGE_FEATURES` for the `days` between two filings.

    The interaction terms let age matter less for texts that are very similar.
    """
    log_days = np.log1p(days)
    return {
        "age": log_days,
        "same_month": np.exp(-days / _MONTH_DAYS),
        "same_year": np.exp(-days / _YEAR_DAYS),
        "words_by_age": word_similarities * log_days,
        "meaning_by_age": embedding_cosines * log_days,
    }


def stack_features(columns: Arrays, feature_names: Sequence[str]) -> Array:
    """Return the named `columns` as a double-precision matrix, in the order of `feature_names`."""
    return np.ascontiguousarray(np.array([columns[name] for name in feature_names], float).T)


def fill_missing(values: Array) -> Array:
    """Replace NaN with 0. On small arrays this is several times faster than `np.nan_to_num`."""
    return np.where(np.isnan(values), 0, values)


def compute_column_means(matrix: Array) -> Array:
    """Return each column's mean without its NaNs, or 0 for a column that has only NaNs."""
    return np.asarray(fill_missing(matrix).sum(0) / np.maximum((~np.isnan(matrix)).sum(0), 1))
