"""TF-IDF cosine search over earlier reports.

A report's IDF comes from the reports before it, so its weights are final when it is indexed. Each field of a
report is a vector of unit length.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bugmill.common.arrays import Array
from bugmill.index import DocumentBatch, InvertedIndex, PostingLists
from bugmill.index.arrays import expand_ranges_with_owners, group_by_key, sizes_to_offsets
from bugmill.index.documents import FieldTerms, unpack_counts
from bugmill.index.postings import select_terms_within_budget
from bugmill.models import fields
from bugmill.models.rows import ReportAtCreation
from bugmill.text import analyzers
from bugmill.text.idf import compute_laplace_idf

TEXT_FIELD_WEIGHTS = {"words": 0.5, "summary": 0.25, "identifiers": 0.25}
"""The similarity of two reports is the sum of these fields' cosines, with these weights."""

_MAX_DESCRIPTION_CHARACTERS = 3000
_MAX_TAGGED_CHARACTERS = 200
_SUMMARY_BOOST = 3
_MAX_QUERY_TERMS_PER_FIELD = 64
_BATCHES_PER_APPEND = 32
"""Appending many batches at once saves merging segments."""


def _extract_summary_ngrams(report: ReportAtCreation) -> FieldTerms:
    """Return the summary's words and bigrams, as description terms so that they are not boosted."""
    words, _ = fields.extract_words(report)
    return (), [*words, *analyzers.join_bigrams(words)]


def _extract_tags(report: ReportAtCreation) -> FieldTerms:
    # `ascii` escapes lone surrogates, which cannot be encoded for hashing.
    return (), [ascii(tag) for tag in analyzers.analyze_tags(report.summary[:_MAX_TAGGED_CHARACTERS])]


FIELDS = fields.order_fields(
    {
        0: ("words", fields.extract_words),
        1: ("summary", _extract_summary_ngrams),
        2: ("identifiers", fields.extract_identifiers),
        3: ("tags", _extract_tags),
        4: ("components", fields.create_metadata_extractor("components")),
        5: ("project", fields.create_metadata_extractor("project")),
    }
)
_FIELD_NUMBERS = {name: number for number, name in enumerate(FIELDS)}
_FIELD_SCALES = np.sqrt(np.array([TEXT_FIELD_WEIGHTS.get(name, 0) for name in FIELDS], np.float32))
"""With its fields scaled by these, the dot product of two reports is their similarity."""


def create_term_index() -> InvertedIndex:
    """Return an empty index whose values are TF-IDF weights."""
    return InvertedIndex(len(FIELDS), np.float32)


def build_term_index(reports: pa.Table) -> InvertedIndex:
    """Index `reports`, which are in filing order."""
    index = create_term_index()
    batches = map(_encode_reports, fields.iterate_report_batches(reports, "Indexing reports"))
    for group in batched(batches, _BATCHES_PER_APPEND):
        documents = DocumentBatch.concatenate(group)
        frequencies = index.count_earlier_documents(documents)
        earlier_counts = index.count_documents(len(index)) + documents.owners
        index.append(replace(documents, values=_compute_tfidf(documents, frequencies, earlier_counts)))
    return index


def _encode_reports(reports: Sequence[ReportAtCreation]) -> DocumentBatch:
    truncated = [
        replace(each, description=each.description[:_MAX_DESCRIPTION_CHARACTERS]) for each in reports
    ]
    return fields.encode_reports(FIELDS, truncated)


def _compute_tfidf(documents: DocumentBatch, frequencies: Array, document_counts: Array | int) -> Array:
    """Return each term's sublinear TF times its smoothed IDF, normalized within its document and field."""
    summary_counts, description_counts = unpack_counts(documents.values)
    weights = 1 + np.log(_SUMMARY_BOOST * summary_counts + description_counts, dtype=np.float64)
    weights *= compute_laplace_idf(frequencies, document_counts)
    vector_ids = documents.owners * len(FIELDS) + documents.fields
    weights /= np.sqrt(np.bincount(vector_ids, weights**2))[vector_ids]
    return np.asarray(weights)


class TermMatch(NamedTuple):
    """A query term's weight, the ascending earlier `rows` that have it, and its weight in each of them."""

    query_weight: float
    rows: Array
    row_weights: Array


class TextSearch:
    """Compares one report with the first `report_count` rows of `index`."""

    def __init__(self, index: InvertedIndex, report: ReportAtCreation, report_count: int) -> None:
        self._index, self._report_count = index, report_count
        document = _encode_reports([report])
        term_ids = index.get_term_ids(document.hashes)
        frequencies = index.get_document_frequencies(term_ids, report_count)
        weights = _compute_tfidf(document, frequencies, index.count_documents(report_count))
        terms_by_field = _select_query_terms(document.fields, weights, frequencies)
        self._term_offsets = sizes_to_offsets([len(terms) for terms in terms_by_field]).tolist()
        terms = np.concatenate(terms_by_field)
        self._weights = weights[terms]
        self._postings = index.get_postings(term_ids[terms], report_count, frequencies[terms])

    def compute_cosines(self, field: str) -> Array:
        """Return the cosine with each earlier report in one of the text fields."""
        start, stop = self._get_term_range(field)
        if start == stop:
            return np.zeros(self._report_count)
        offsets = self._postings.offsets[start : stop + 1]
        span = slice(offsets[0], offsets[-1])
        weights = self._postings.values[span].astype(float)
        postings = PostingLists(self._postings.rows[span], weights, offsets - offsets[0], self._report_count)
        return postings.compute_scores(weights, self._weights[start:stop])

    def find_matches(self, field: str) -> list[TermMatch]:
        """Return the report's terms in `field` that earlier reports have, in descending order of weight."""
        terms = range(*self._get_term_range(field))
        return [TermMatch(self._weights[term], *self._postings.get_list(term)) for term in terms]

    def compute_pairwise_similarities(self, rows: Array) -> Array:
        """Return the Gram matrix of the earlier reports in `rows`."""
        entries = self._index.get_entries(rows)
        order, term_ids, offsets = group_by_key(entries.term_ids)
        scales, sizes = _FIELD_SCALES[self._index.term_fields[term_ids]], np.diff(offsets)
        # A term that only one report has adds only to the diagonal, which is 1 by normalization.
        is_shared = (sizes > 1) & (scales > 0)
        positions, columns = expand_ranges_with_owners(offsets[:-1][is_shared], sizes[is_shared])
        shared_entries = order[positions]
        vectors = np.zeros((len(rows), is_shared.sum()), np.float32)
        weights = entries.values[shared_entries] * scales[is_shared][columns]
        vectors[entries.owners[shared_entries], columns] = weights
        similarities = vectors @ vectors.T
        np.fill_diagonal(similarities, 1)
        return similarities

    def _get_term_range(self, field: str) -> tuple[int, int]:
        number = _FIELD_NUMBERS[field]
        return self._term_offsets[number], self._term_offsets[number + 1]


def _select_query_terms(term_fields: Array, weights: Array, frequencies: Array) -> list[Array]:
    """Return, for each field, the indexes of the terms to look up, in descending order of weight."""
    order = np.argsort(-weights, kind="stable")
    order = order[frequencies[order] > 0]
    ordered_fields = term_fields[order]
    terms_by_field = []
    for name, number in _FIELD_NUMBERS.items():
        terms = order[ordered_fields == number][:_MAX_QUERY_TERMS_PER_FIELD]
        if name in TEXT_FIELD_WEIGHTS:
            terms = terms[select_terms_within_budget(frequencies[terms])]
        terms_by_field.append(terms)
    return terms_by_field
