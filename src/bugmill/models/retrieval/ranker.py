"""The default retrieval model, and its stage 3, scoring: a linear model fitted with a listwise loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.common import progress
from bugmill.common.arrays import Array
from bugmill.embeddings.sentence_encoder import SentenceEncoder
from bugmill.models.base import REFIT_CAVEAT, FitResult, ModelState, TrainingOptions
from bugmill.models.linear import create_listwise_loss, fit_linear_model
from bugmill.models.retrieval.base import CLUSTER_POOLING_CAVEAT, RetrievalModel, ScoredCandidates
from bugmill.models.retrieval.candidates import generate_candidates
from bugmill.models.retrieval.examples import LabeledQuery, read_duplicate_queries
from bugmill.models.retrieval.features import FEATURE_NAMES, extract_features
from bugmill.models.retrieval.query import Query
from bugmill.models.retrieval.query_forms import decode_calibrations
from bugmill.models.rows import ReportAtCreation, convert_report_rows
from bugmill.models.similarity import projection
from bugmill.models.similarity.default_weights import (
    decode_weights,
    encode_weights,
    get_overlap_notes,
    load_defaults,
)
from bugmill.models.similarity.events import has_resolution_times
from bugmill.models.similarity.projection import DuplicatePair
from bugmill.models.similarity.text_features import RANKER_FIELDS
from bugmill.snapshot import FILED, SPLITS, Snapshot

_MAX_TRAINING_QUERIES = 2000
_MIN_TRAINING_QUERIES = 20
_PRIOR_PRECISION = 16.0
"""The L2 strength with which weights are drawn towards the defaults."""


class TrainingExample(NamedTuple):
    """One query's candidates: their feature matrix, and which of them are duplicates."""

    features: Array
    is_duplicate: Array


@dataclass
class DuplicateRanker(RetrievalModel):
    """Generates candidates, extracts their features, and scores them with `weights`, by `FEATURE_NAMES`."""

    used_options = ("encoder",)
    fields = RANKER_FIELDS
    cluster_pooling = np.logaddexp
    caveats = (REFIT_CAVEAT, CLUSTER_POOLING_CAVEAT)

    weights: Array

    def score_candidates(self, query: Query) -> ScoredCandidates:
        rows = generate_candidates(self.index, query)
        features = extract_features(self.index, query, rows)
        # Unlike a matrix product, this rounds equal rows equally, so that ties stay ties.
        return ScoredCandidates(query, rows, (features * self.weights).sum(1))

    @classmethod
    def prepare_training(
        cls, snapshot: Snapshot, options: TrainingOptions
    ) -> tuple[Self, list[LabeledQuery]]:
        """Return a model with an adapted encoder, a history and zero weights, and the queries to fit on."""
        queries = read_duplicate_queries(snapshot, "train") + read_duplicate_queries(snapshot, "valid")
        model = cls(np.zeros(len(FEATURE_NAMES)))
        model.uses_resolutions = has_resolution_times(snapshot)
        if encoder := SentenceEncoder.from_name(options.encoder):
            model.encoder = projection.fit_whitening(encoder, _read_unlabeled_reports(snapshot))
            if len(queries) >= 2 * projection.MIN_CONTRASTIVE_PAIRS:
                # Weights fitted on the projection's own training pairs would overrate the embedding cosine.
                held_out_count = min(len(queries) // 2, _MAX_TRAINING_QUERIES)
                pairs = _sample_duplicate_pairs(snapshot, queries[:-held_out_count], options.seed)
                model.encoder = projection.fit_contrastive_projection(model.encoder, pairs, options.seed)
                queries = queries[-held_out_count:]
        return model.with_history(snapshot), queries[-_MAX_TRAINING_QUERIES:]

    def build_examples(self, labeled_queries: Sequence[LabeledQuery]) -> list[TrainingExample]:
        """Return an example for each query whose candidates include a duplicate."""
        examples, queries = [], self.index.iterate_queries([labeled.report for labeled in labeled_queries])
        with progress.track_step("Comparing duplicates", len(labeled_queries)) as step:
            for query, labeled in zip(queries, labeled_queries, strict=True):
                rows = generate_candidates(self.index, query)
                is_duplicate = np.isin(rows, self.index.get_rows(labeled.duplicates))
                if is_duplicate.any():
                    features = extract_features(self.index, query, rows).astype(np.float32)
                    examples.append(TrainingExample(features, is_duplicate))
                step.advance()
        return examples

    @classmethod
    def _fit_scorer(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        model, queries = cls.prepare_training(snapshot, options)
        defaults = load_defaults("retrieval", has_encoder=model.encoder is not None)
        model.weights = decode_weights(defaults["weights"], FEATURE_NAMES)
        model.calibrations = decode_calibrations(defaults["calibrations"])
        examples, notes = model.build_examples(queries), get_overlap_notes("retrieval", snapshot)
        if len(examples) < _MIN_TRAINING_QUERIES:
            note = "There were too few duplicates to learn from, so the ranker has its default weights."
            return model, FitResult(notes=(note, *notes))
        features = np.concatenate([example.features for example in examples])
        loss = create_listwise_loss([example.is_duplicate for example in examples])
        model.weights = fit_linear_model(features, loss, model.weights, _PRIOR_PRECISION)
        return model, FitResult(notes=notes)

    def _get_scorer_state(self) -> ModelState:
        weights = encode_weights(self.weights, FEATURE_NAMES)
        return ModelState({"weights": weights, "reads_outcomes": self.uses_resolutions}, {})

    @classmethod
    def _restore_scorer(cls, state: ModelState, device: str | None) -> Self:
        model = cls(decode_weights(state.settings["weights"], FEATURE_NAMES))
        model.uses_resolutions = state.settings["reads_outcomes"]
        return model


def _read_unlabeled_reports(snapshot: Snapshot) -> list[ReportAtCreation]:
    """Return the training reports, or all reports if every split is empty."""
    has_split_rows = any(len(snapshot.read(split, ["key"])) for split in SPLITS)
    return convert_report_rows(snapshot.read("train" if has_split_rows else "reports", FILED.names))


def _sample_duplicate_pairs(
    snapshot: Snapshot, queries: list[LabeledQuery], seed: int
) -> list[DuplicatePair]:
    """Pair each query with a random one of its duplicates."""
    random = np.random.default_rng(seed)
    keys = [query.duplicates[random.integers(len(query.duplicates))] for query in queries]
    reports = snapshot.read("reports", FILED.names)
    duplicates = convert_report_rows(
        reports.take(pc.index_in(pa.array(keys), reports["key"].combine_chunks()))
    )
    return [
        DuplicatePair(query.report, duplicate, cluster=query.duplicates[0])
        for query, duplicate in zip(queries, duplicates, strict=True)
    ]
