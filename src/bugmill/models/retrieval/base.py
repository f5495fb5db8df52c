"""The base class of retrieval models: ranking, cluster pooling, calibration and storage."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np

from bugmill.common import progress
from bugmill.common.arrays import Array
from bugmill.errors import UsageError
from bugmill.models.base import FitResult, Model, ModelState, TrainingOptions
from bugmill.models.calibration import CALIBRATION_DEPTH, PlattCalibration, find_best_f1_threshold
from bugmill.models.fields import Fields
from bugmill.models.retrieval import query_forms
from bugmill.models.retrieval.evidence import Evidence, MatchExplainer
from bugmill.models.retrieval.examples import read_calibration_queries
from bugmill.models.retrieval.query import Query
from bugmill.models.retrieval.query_forms import FULL_REPORT, QUERY_FORMS, SUMMARY_ONLY
from bugmill.models.retrieval.report_index import ReportIndex
from bugmill.models.rows import ReportAtCreation, ReportInput
from bugmill.models.similarity.embedding import ProjectedEncoder, add_encoder_state, restore_encoder
from bugmill.models.similarity.text_features import WORD_FIELD
from bugmill.snapshot import Snapshot

MAX_HITS = 100
CLUSTER_POOLING_CAVEAT = (
    "It lists one report for each known cluster, which helps its recall and lowers its MAP."
)

_MAX_NEGATIVE_CALIBRATION_QUERIES = 600
_MIN_CORRECT_TOP_HITS = 20
"""With fewer, the default threshold is kept."""
_FOUND_DEPTH = 10
"""A duplicate counts as found if it ranks this high."""


@dataclass(frozen=True)
class Hit:
    """An earlier report. `cluster` has the keys of those already known to be its duplicates, oldest first."""

    key: str
    summary: str
    probability: float
    cluster: tuple[str, ...]
    evidence: Evidence


@dataclass(frozen=True)
class Ranking:
    """Keys, best first; the first one's `probability`, and whether that reaches the model's threshold."""

    keys: tuple[str, ...]
    probability: float
    alarm: bool


class ScoredCandidates(NamedTuple):
    """Rows of the index for one query, and their scores on about the scale of logits."""

    query: Query
    rows: Array
    scores: Array

    def sort_by_score(self) -> "ScoredCandidates":
        """Order by descending score. Ties go to the later report."""
        order = np.lexsort((-self.rows, -self.scores))
        return ScoredCandidates(self.query, self.rows[order], self.scores[order].astype(np.float64))


class RetrievalModel(Model):
    """A subclass names its `fields` and implements `score_candidates`."""

    uses_history = True

    fields: ClassVar[Fields]
    """The fields of its inverted index, words first. Their names identify the index in the cache."""

    cluster_pooling: ClassVar[np.ufunc | None] = None
    """Combines the scores of a known cluster's members, if the model ranks clusters and not reports."""

    threshold = 0.3
    """The probability of a top hit from which `Ranking.alarm` is set."""

    calibrations: Mapping[str, PlattCalibration] = dict.fromkeys(QUERY_FORMS, PlattCalibration())
    encoder: ProjectedEncoder | None = None
    uses_resolutions = False
    _index: ReportIndex | None = None

    def with_history(self, snapshot: Snapshot | str | Path) -> Self:
        """Return a copy of this model that searches the reports of `snapshot`, which may be of any task."""
        if not isinstance(snapshot, Snapshot):
            snapshot = Snapshot.open(snapshot)
        model = copy(self)
        model._index = ReportIndex(
            snapshot, self.fields, self.encoder, with_resolutions=self.uses_resolutions
        )
        return model

    @property
    def index(self) -> ReportIndex:
        if self._index is None:
            raise UsageError("This model has no reports to search; use `model.with_history(snapshot)`.")
        return self._index

    def search(self, reports: Iterable[ReportInput], k: int = 10) -> list[list[Hit]]:
        """Return, for each report, its `k` most probable duplicates among earlier reports, with evidence."""
        queries = _parse_arguments(reports, k)
        with self.index.lock:
            return [self._create_hits(ranked, k) for ranked in self._rank_queries(queries)]

    def rank(self, reports: Iterable[ReportInput], k: int = 10) -> list[Ranking]:
        """As `search`, but with keys only, which is faster.

        If there are fewer than `k` clusters, their other members fill the ranking.
        """
        queries, rankings = _parse_arguments(reports, k), []
        with self.index.lock:
            index_keys = self.index.log.keys
            for ranked in self._rank_queries(queries):
                probability = max(self._predict_probabilities(ranked), default=0.0)
                keys = tuple(index_keys[row] for row in ranked.rows[:k].tolist())
                rankings.append(Ranking(keys, probability, bool(keys) and probability >= self.threshold))
        return rankings

    @abstractmethod
    def score_candidates(self, query: Query) -> ScoredCandidates:
        """Return the query's best candidates, in any order."""

    def _score_queries(self, reports: Sequence[ReportAtCreation]) -> Iterator[ScoredCandidates]:
        for query in self.index.iterate_queries(reports):
            if query.end > query.start and query.statistics.document_count:
                yield self.score_candidates(query)
            else:
                yield ScoredCandidates(query, np.zeros(0, np.intp), np.zeros(0))

    def _rank_queries(self, reports: Sequence[ReportAtCreation]) -> Iterator[ScoredCandidates]:
        for candidates in self._score_queries(reports):
            yield self._pool_clusters(candidates.sort_by_score())

    def _pool_clusters(self, ranked: ScoredCandidates) -> ScoredCandidates:
        """Rank each cluster's best member by the pooled score. The other members follow, without scores."""
        if self.cluster_pooling is None:
            return ranked
        query, rows, scores = ranked
        labels = self.index.get_clusters(query).labels[rows]
        _, best_members, cluster_indexes = np.unique(labels, return_index=True, return_inverse=True)
        pooled_scores = np.full(len(best_members), -np.inf)
        self.cluster_pooling.at(pooled_scores, cluster_indexes, scores)
        order = np.lexsort((best_members, -pooled_scores))
        pooled_rows = np.concatenate([rows[best_members[order]], np.delete(rows, best_members)])
        return ScoredCandidates(query, pooled_rows, pooled_scores[order])

    def _predict_probabilities(self, ranked: ScoredCandidates) -> list[float]:
        # Metadata and times alone are no evidence of duplication.
        if not len(ranked.scores) or not (ranked.query.terms.fields == WORD_FIELD).any():
            return [0.0] * len(ranked.scores)
        calibration = self.calibrations[query_forms.classify_query(ranked.query.report)]
        return list(calibration.predict_probabilities(ranked.scores).tolist())

    def _create_hits(self, ranked: ScoredCandidates, k: int) -> list[Hit]:
        probabilities = self._predict_probabilities(ranked)[:k]
        rows = ranked.rows[: len(probabilities)].tolist()
        explainer, clusters = MatchExplainer(ranked.query), self.index.get_clusters(ranked.query)
        hits, keys = [], self.index.log.keys
        for row, report, probability in zip(rows, self.index.get_reports(rows), probabilities, strict=True):
            cluster = tuple(keys[member] for member in clusters.get_members(row) if member != row)
            hits.append(
                Hit(report.key, report.summary, probability, cluster, explainer.explain_match(report))
            )
        return hits

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        model, fit = cls._fit_scorer(snapshot, options)
        return model, replace(fit, notes=(*fit.notes, *model._fit_calibrations(snapshot)))

    @classmethod
    def _fit_scorer(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        """Return the model with the snapshot as its history, not yet calibrated."""
        return cls().with_history(snapshot), FitResult()

    def _fit_calibrations(self, snapshot: Snapshot) -> tuple[str, ...]:
        """Fit the calibrations and the threshold with the best F1. Return notes for the results."""
        rankings = self.collect_calibration_rankings(snapshot)
        found_count = sum(is_duplicate[:_FOUND_DEPTH].any() for _, is_duplicate in rankings[FULL_REPORT])
        if found_count:
            self.calibrations = {form: self.calibrations[form].refit(rankings[form]) for form in QUERY_FORMS}
        is_top_hit_correct = [is_duplicate[0] for _, is_duplicate in rankings[FULL_REPORT]]
        if sum(is_top_hit_correct) < _MIN_CORRECT_TOP_HITS:
            return (
                "Probabilities and alarms are rough, because they were fitted on "
                f"{found_count} found duplicates.",
            )
        calibration = self.calibrations[FULL_REPORT]
        top_probabilities = [
            calibration.predict_probabilities(scores)[0] for scores, _ in rankings[FULL_REPORT]
        ]
        self.threshold = find_best_f1_threshold(is_top_hit_correct, top_probabilities)
        return ()

    def collect_calibration_rankings(self, snapshot: Snapshot) -> dict[str, list[tuple[Array, Array]]]:
        """Rank the latest reports before the test period. Return top scores and relevance, by query form.

        Most reports have no duplicate. Only a sample of those is ranked, and repeated to stand for the rest.
        """
        queries = read_calibration_queries(snapshot)
        stride = math.ceil(sum(not query.duplicates for query in queries) / _MAX_NEGATIVE_CALIBRATION_QUERIES)
        sample = [query for number, query in enumerate(queries) if query.duplicates or number % stride == 0]
        rankings: dict[str, list[tuple[Array, Array]]] = {form: [] for form in QUERY_FORMS}
        # Both forms of a report are ranked in turn, so that the index moves through time only once.
        cases = [(query, form) for query in sample for form in QUERY_FORMS]
        reports = [
            query_forms.reduce_to_summary(query.report) if form == SUMMARY_ONLY else query.report
            for query, form in cases
        ]
        with progress.track_step("Calibrating", len(cases)) as step:
            for (query, form), ranked in zip(cases, self._rank_queries(reports), strict=True):
                if len(scores := ranked.scores[: CALIBRATION_DEPTH + 1]):
                    is_duplicate = np.isin(ranked.rows[: len(scores)], self.index.get_rows(query.duplicates))
                    rankings[form] += [(scores, is_duplicate)] * (1 if query.duplicates else stride)
                step.advance()
        return rankings

    def export_state(self) -> ModelState:
        state = add_encoder_state(self._get_scorer_state(), self.encoder)
        settings = {
            "calibrations": query_forms.encode_calibrations(self.calibrations),
            "threshold": self.threshold,
        }
        return replace(state, settings=state.settings | settings)

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        model = cls._restore_scorer(state, device)
        model.encoder = restore_encoder(state)
        model.calibrations = query_forms.decode_calibrations(state.settings["calibrations"])
        model.threshold = state.settings["threshold"]
        return model

    def _get_scorer_state(self) -> ModelState:
        return ModelState({}, {})

    @classmethod
    def _restore_scorer(cls, state: ModelState, device: str | None) -> Self:
        return cls()


def _parse_arguments(reports: Iterable[ReportInput], k: int) -> list[ReportAtCreation]:
    if not isinstance(k, int | np.integer) or not 1 <= k <= MAX_HITS:
        raise UsageError(f"`k` is {k!r}; give an integer from 1 to {MAX_HITS}.")
    return [ReportAtCreation.from_record(report) for report in reports]
