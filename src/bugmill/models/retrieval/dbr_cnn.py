"""DBR-CNN as a reranker: the pairs network scores a report with each of BM25's best candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Self

import numpy as np
from scipy.special import logit

from bugmill.errors import NotEnoughDataError
from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.nn.reader import identify_training_rows
from bugmill.models.pairs.base import LabeledPairs, has_both_labels
from bugmill.models.pairs.dbr_cnn import DbrCnn
from bugmill.models.retrieval.base import ScoredCandidates
from bugmill.models.retrieval.bm25 import Bm25
from bugmill.models.retrieval.examples import LabeledQuery, read_duplicate_queries
from bugmill.models.rows import ReportAtCreation
from bugmill.snapshot import Snapshot

RERANK_DEPTH = 30

_MAX_TRAINING_QUERIES = 4000
_NEGATIVES_PER_QUERY = 3
_QUERY_BATCH_SIZE = 2048
_MIN_PROBABILITY = 1e-9


@dataclass
class DbrCnnReranker(Bm25):
    defaults = DbrCnn.defaults
    presets = DbrCnn.presets
    used_options = DbrCnn.used_options

    pair_model: DbrCnn

    @classmethod
    def _fit_scorer(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        bm25, random = Bm25().with_history(snapshot), np.random.default_rng(options.seed)
        train = _mine_training_pairs(bm25, read_duplicate_queries(snapshot, "train"), random)
        valid = _mine_training_pairs(bm25, read_duplicate_queries(snapshot, "valid"), random)
        if not has_both_labels(train.labels):
            raise NotEnoughDataError("DBR-CNN needs known duplicates to learn from; add reports with links.")
        pair_model, fit = DbrCnn.fit_network(train, valid, identify_training_rows(snapshot), options)
        model = cls(pair_model)
        model._index = bm25.index
        return model, fit

    def _score_queries(self, reports: Sequence[ReportAtCreation]) -> Iterator[ScoredCandidates]:
        # Within a batch, the network encodes a report once, however many queries it is a candidate of.
        for batch in batched(reports, _QUERY_BATCH_SIZE):
            bm25_rankings = [candidates.sort_by_score() for candidates in super()._score_queries(batch)]
            shortlists = [(ranked.query, ranked.rows[:RERANK_DEPTH]) for ranked in bm25_rankings]
            distinct_rows = np.unique(np.concatenate([rows for _, rows in shortlists])).tolist()
            reports_by_row = dict(zip(distinct_rows, self.index.get_reports(distinct_rows), strict=True))
            pairs = [
                (reports_by_row[row], query.report) for query, rows in shortlists for row in rows.tolist()
            ]
            probabilities = np.array([prediction.score for prediction in self.pair_model.compare(pairs)])
            logits = logit(probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
            start = 0
            for query, rows in shortlists:
                yield ScoredCandidates(query, rows, logits[start : start + len(rows)])
                start += len(rows)

    def _get_scorer_state(self) -> ModelState:
        state = self.pair_model.export_state()
        return ModelState({"judge": state.settings}, state.tables, state.arrays)

    @classmethod
    def _restore_scorer(cls, state: ModelState, device: str | None) -> Self:
        return cls(DbrCnn.restore(ModelState(state.settings["judge"], state.tables, state.arrays), device))


def _mine_training_pairs(
    bm25: Bm25, queries: list[LabeledQuery], random: np.random.Generator
) -> LabeledPairs:
    """Pair each query with one duplicate, and with a few hard negatives from its BM25 ranking."""
    queries, mined = queries[-_MAX_TRAINING_QUERIES:], LabeledPairs([], [])
    rankings = bm25.rank([query.report for query in queries], RERANK_DEPTH)
    for (report, duplicates), ranking in zip(queries, rankings, strict=True):
        positive = next((key for key in ranking.keys if key in duplicates), duplicates[-1])
        negatives = [key for key in ranking.keys if key not in duplicates]
        sampled_negatives = [
            negatives[index] for index in random.permutation(len(negatives))[:_NEGATIVES_PER_QUERY]
        ]
        for key in (positive, *sampled_negatives):
            mined.pairs.append((bm25.index.report(key), report))
            mined.labels.append(int(key in duplicates))
    return mined
