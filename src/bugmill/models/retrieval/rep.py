"""REP of Sun et al. (2011): extended BM25F on unigrams and bigrams, plus metadata features."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import filterfalse, permutations
from pathlib import Path
from typing import Self

import numpy as np

from bugmill.common.arrays import Array
from bugmill.index.documents import DESCRIPTION_COUNTS, SUMMARY_COUNTS, FieldTerms, unpack_counts
from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.fields import extract_english_words, order_fields
from bugmill.models.retrieval.base import CLUSTER_POOLING_CAVEAT, RetrievalModel, ScoredCandidates
from bugmill.models.retrieval.examples import LabeledQuery, read_queries
from bugmill.models.retrieval.query import Query
from bugmill.models.retrieval.rep_formula import (
    TEXT_FIELD_COUNT,
    RepParameters,
    SharedTerms,
    TripleBatch,
    compute_document_weights,
    compute_query_weights,
    fit_parameters,
)
from bugmill.models.retrieval.rep_metadata import MetadataTable, collect_ordinal_scales
from bugmill.models.rows import ReportAtCreation
from bugmill.models.settings import boolean_field, bounded_field, decode_settings, encode_settings
from bugmill.snapshot import Snapshot
from bugmill.text.analyzers import join_bigrams
from bugmill.text.idf import compute_log2_idf

_CANDIDATE_COUNT = 200
_NEGATIVES_PER_PAIR = 30
_MAX_TRAINING_PAIRS = 4000
_MAX_CLUSTER_MEMBERS = 100
_TRIPLE_BATCH_SIZE = 64
_LOGIT_SCALE = 20
"""Scores are divided by the query's upper bound, then multiplied by this to resemble logits."""


@dataclass(frozen=True)
class RepSettings:
    """Training uses the first `max_clusters` clusters. Without `use_versions`, that weight stays at 0."""

    epochs: int = bounded_field("epochs", 24, 1, 1000)
    max_clusters: int = bounded_field("buckets", 400, 1, 100_000)
    use_versions: bool = boolean_field("versions", default=False)


@lru_cache(2)  # The bigrams of the same report are derived from these.
def extract_unigrams(report: ReportAtCreation) -> FieldTerms:
    """Return stemmed words without numbers."""
    summary, description = extract_english_words(report)
    return list(filterfalse(str.isdecimal, summary)), list(filterfalse(str.isdecimal, description))


def extract_bigrams(report: ReportAtCreation) -> FieldTerms:
    summary, description = extract_unigrams(report)
    return join_bigrams(summary), join_bigrams(description)


@dataclass
class Rep(RetrievalModel):
    """`ordinal_scales` holds the sorted priorities and versions of the training reports."""

    defaults = RepSettings()
    fields = order_fields({0: ("unigrams", extract_unigrams), 1: ("bigrams", extract_bigrams)})
    cluster_pooling = np.maximum
    caveats = (CLUSTER_POOLING_CAVEAT,)

    settings: RepSettings
    ordinal_scales: list[list[str]]
    parameters: RepParameters = field(default_factory=RepParameters)
    _metadata: MetadataTable = field(init=False, repr=False)

    def with_history(self, snapshot: Snapshot | str | Path) -> Self:
        model = super().with_history(snapshot)
        model._metadata = MetadataTable(self.ordinal_scales)
        model._metadata.append(model.index.iterate_reports())
        return model

    def score_candidates(self, query: Query) -> ScoredCandidates:
        self._metadata.append(self.index.iterate_reports(first_row=len(self._metadata)))
        metadata_weights = self.parameters.weights[TEXT_FIELD_COUNT:]
        combination_scores = self._metadata.compute_features(query.report) @ metadata_weights
        scores = combination_scores.take(self._metadata.row_combinations[: query.end])
        upper_bound = metadata_weights.sum()
        for text_field in range(TEXT_FIELD_COUNT):
            field_scores, field_upper_bound = self._score_text_field(query, text_field)
            scores += field_scores
            upper_bound += field_upper_bound
        rows = query.select_top_rows(scores, _CANDIDATE_COUNT)
        return ScoredCandidates(query, rows, _LOGIT_SCALE * scores[rows] / (upper_bound or 1))

    def _score_text_field(self, query: Query, text_field: int) -> tuple[Array, float]:
        """Return one field's weighted BM25F score for every earlier row, and its upper bound."""
        terms, bm25f = query.terms.select_field(text_field), self.parameters.bm25f[text_field]
        term_weights = self.parameters.weights[text_field] * self._compute_idf(terms.term_ids)
        term_weights *= compute_query_weights(bm25f, unpack_counts(terms.counts))
        postings = query.get_postings(terms.term_ids)
        section_lengths = self.index.terms.get_field_lengths(text_field).T
        relative_lengths = [
            lengths.take(postings.rows) / (mean_length or 1)
            for lengths, mean_length in zip(
                section_lengths, query.statistics.mean_lengths[text_field], strict=True
            )
        ]
        counts = SUMMARY_COUNTS.take(postings.values), DESCRIPTION_COUNTS.take(postings.values)
        document_weights = compute_document_weights(bm25f, counts, relative_lengths)
        return postings.compute_scores(document_weights, term_weights), term_weights.sum()

    def _compute_idf(self, term_ids: Array) -> Array:
        statistics = self.index.statistics
        return compute_log2_idf(statistics.document_frequencies[term_ids], statistics.document_count)

    @classmethod
    def _fit_scorer(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        queries, settings = read_queries(snapshot, "train"), cls.resolve_settings(options)
        model = cls(settings, collect_ordinal_scales([query.report for query in queries])).with_history(
            snapshot
        )
        random = np.random.default_rng(options.seed)
        triples = model._sample_triples(queries, random)
        if not len(triples):
            return model, FitResult(
                notes=("There were no duplicates to learn from, so REP has its initial weights.",)
            )
        # Training uses the term statistics at the end of the training period.
        model.index.statistics.seek(max(int(triples.max()), model.index.get_row(queries[-1].report.key)) + 1)
        query_rows = np.unique(triples[:, 0]).tolist()
        reports_by_row = dict(zip(query_rows, model.index.get_reports(query_rows), strict=True))
        parts = np.array_split(triples, math.ceil(len(triples) / _TRIPLE_BATCH_SIZE))
        batches = [model._create_batch(part, reports_by_row) for part in parts]
        model.parameters = fit_parameters(
            batches, settings.epochs, random, use_versions=settings.use_versions
        )
        return model, FitResult()

    def _sample_triples(self, queries: list[LabeledQuery], random: np.random.Generator) -> Array:
        """Return shuffled rows (query, duplicate, negative). A negative is another cluster's first report."""
        # A cluster's last query lists all its other members.
        keys_by_master = {keys[0]: [*keys, report.key] for report, keys in queries if keys}
        clusters = [self.index.get_rows(keys) for keys in keys_by_master.values()][
            : self.settings.max_clusters
        ]
        master_rows = np.array(self.index.get_rows(report.key for report, keys in queries if not keys))
        pairs_with_master = [
            (*pair, rows[0]) for rows in clusters for pair in permutations(rows[:_MAX_CLUSTER_MEMBERS], 2)
        ]
        if not pairs_with_master or not len(master_rows):
            return np.zeros((0, 3), np.intp)
        sample = random.permutation(pairs_with_master)[:_MAX_TRAINING_PAIRS].repeat(_NEGATIVES_PER_PAIR, 0)
        pairs, own_masters = sample[:, :2], sample[:, 2]
        negatives = random.choice(master_rows, len(pairs))
        return random.permutation(np.column_stack([pairs, negatives])[negatives != own_masters])

    def _create_batch(self, triples: Array, reports_by_row: dict[int, ReportAtCreation]) -> TripleBatch:
        # Each triple is two pairs: the query with the duplicate, then with the negative.
        terms, pair_indexes = self._find_shared_terms(triples[:, 0].repeat(2), triples[:, 1:].ravel())
        owners, is_negative = np.divmod(pair_indexes, 2)
        combinations, differences = self._metadata.row_combinations, []
        for query_row, *document_rows in triples.tolist():
            features = self._metadata.compute_features(reports_by_row[query_row], combinations[document_rows])
            differences.append(features[1] - features[0])
        return TripleBatch(terms, owners, 2 * is_negative - 1, np.array(differences))

    def _find_shared_terms(self, query_rows: Array, document_rows: Array) -> tuple[SharedTerms, Array]:
        """Return the terms that each pair of rows shares, and each term's pair index."""
        index = self.index.terms
        queries, documents = index.get_entries(query_rows), index.get_entries(document_rows)
        term_count = len(index.term_fields)
        _, query_matches, document_matches = np.intersect1d(
            queries.owners * term_count + queries.term_ids,
            documents.owners * term_count + documents.term_ids,
            assume_unique=True,
            return_indices=True,
        )
        pair_indexes, term_ids = documents.owners[document_matches], documents.term_ids[document_matches]
        fields = index.term_fields[term_ids]
        lengths = np.stack(
            [index.get_field_lengths(number)[document_rows] for number in range(TEXT_FIELD_COUNT)]
        )
        relative_lengths = lengths[fields, pair_indexes] / self.index.statistics.mean_lengths[fields].clip(
            1e-9
        )
        terms = SharedTerms(
            fields=fields,
            idf=self._compute_idf(term_ids),
            query_counts=np.stack(unpack_counts(queries.values[query_matches])),
            document_counts=np.stack(unpack_counts(documents.values[document_matches])),
            relative_lengths=relative_lengths.T.copy(),
        )
        return terms, pair_indexes

    def _get_scorer_state(self) -> ModelState:
        parameters = {"weights": self.parameters.weights.tolist(), "text": self.parameters.bm25f.tolist()}
        return ModelState(
            encode_settings(self.settings) | {"parameters": parameters}, {"ranks": self.ordinal_scales}
        )

    @classmethod
    def _restore_scorer(cls, state: ModelState, device: str | None) -> Self:
        stored = state.settings["parameters"]
        parameters = RepParameters(weights=np.array(stored["weights"]), bm25f=np.array(stored["text"]))
        return cls(decode_settings(RepSettings(), state.settings), state.tables["ranks"], parameters)
