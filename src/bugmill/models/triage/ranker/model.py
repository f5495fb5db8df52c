"""The fixer ranker as a model: training, prediction, advice and storage."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from bugmill.common.arrays import Array
from bugmill.models.base import REFIT_CAVEAT, FitResult, ModelState, TrainingOptions
from bugmill.models.rows import ReportAtCreation, ReportInput
from bugmill.models.settings import bounded_field, decode_settings, encode_settings
from bugmill.models.triage.advice import Advice, Candidate, resolve_precision
from bugmill.models.triage.base import AdvisingModel, Ranking, check_top_k
from bugmill.models.triage.ranker.candidates import CANDIDATE_COUNT, REPORTER_INDEX, generate_candidates
from bugmill.models.triage.ranker.components import fit_component_weights, suggest_components
from bugmill.models.triage.ranker.explanations import Explainer
from bugmill.models.triage.ranker.feature_set import FeatureSet, load_feature_set, load_latest_feature_set
from bugmill.models.triage.ranker.features import extract_features
from bugmill.models.triage.ranker.index import TriageIndex
from bugmill.models.triage.ranker.index_builder import load_triage_index
from bugmill.models.triage.ranker.query import Query
from bugmill.models.triage.ranker.scoring import FixerProbabilityModel, ReporterMode
from bugmill.models.triage.ranker.training_set import build_training_set
from bugmill.snapshot import Snapshot


@dataclass(frozen=True)
class FixerRankerSettings:
    """Training uses the latest `max_training_reports` fixed reports. Users set it as `lessons`."""

    max_training_reports: int = bounded_field("lessons", 3000, 10, 100_000)


class FixerPrediction(NamedTuple):
    """`actor_id` identifies `name` in the query's activity view."""

    name: str
    actor_id: int
    probability: float


@dataclass
class FixerRanker(AdvisingModel):
    """A score is the probability that the person fixes the report. `snapshot_id` is the source of `index`."""

    defaults = FixerRankerSettings()
    uses_history = True
    caveats = (REFIT_CAVEAT,)

    settings: FixerRankerSettings
    snapshot_id: str
    index: TriageIndex
    feature_set: FeatureSet
    probability_model: FixerProbabilityModel
    component_weights: Array

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        settings = cls.resolve_settings(options)
        index, feature_set = load_triage_index(snapshot), load_latest_feature_set()
        training_set = build_training_set(snapshot, index, feature_set, settings.max_training_reports)
        probability_model = FixerProbabilityModel.fit(feature_set, training_set)
        component_weights = fit_component_weights(feature_set, training_set.components)
        model = cls(
            settings, _get_snapshot_id(snapshot), index, feature_set, probability_model, component_weights
        )
        return model, FitResult()

    def with_history(self, snapshot: Snapshot) -> Self:
        if _get_snapshot_id(snapshot) == self.snapshot_id:
            return self
        return replace(self, snapshot_id=_get_snapshot_id(snapshot), index=load_triage_index(snapshot))

    def predict_fixers(self, query: Query, mode: ReporterMode, min_count: int = 0) -> list[FixerPrediction]:
        """Run the three stages. Return the candidates, `min_count` or more, by descending probability."""
        candidates = generate_candidates(query, self.feature_set, max(min_count, CANDIDATE_COUNT))
        features = extract_features(candidates, self.feature_set)
        probabilities = self.probability_model.predict(features, mode)

        people = candidates.people.tolist()
        predictions = list(map(FixerPrediction, candidates.names, people, probabilities.tolist()))
        if mode is not ReporterMode.INCLUDED:
            del predictions[REPORTER_INDEX]
        return sorted(predictions, key=lambda prediction: -prediction.probability)

    def _rank_reports(self, reports: list[ReportAtCreation], k: int | None) -> Iterator[Ranking]:
        for report in reports:
            mode = _select_mode(report, exclude_reporter=False)
            predictions = self.predict_fixers(Query(self.index, report), mode, k or 0)[:k]
            names = tuple(prediction.name for prediction in predictions)
            probabilities = tuple(prediction.probability for prediction in predictions)
            yield Ranking(names, probabilities, self._get_assured_precision(predictions, mode))

    def advise(
        self,
        reports: Iterable[ReportInput],
        k: int = 10,
        *,
        others: bool = False,
        unavailable: Collection[str] = (),
        precision: float | None = None,
    ) -> list[Advice]:
        check_top_k(k)
        precision = resolve_precision(precision)
        names = [unavailable] if isinstance(unavailable, str) else unavailable
        excluded_names = {name.strip().casefold() for name in names} - {""}
        advice = []
        for report in map(ReportAtCreation.from_record, reports):
            query = Query(self.index, report)
            mode = _select_mode(
                report, exclude_reporter=others or report.reporter.casefold() in excluded_names
            )
            predictions = self.predict_fixers(query, mode, k + len(excluded_names))
            predictions = [each for each in predictions if each.name.casefold() not in excluded_names][:k]
            is_confident = self._get_assured_precision(predictions, mode) >= precision
            components = suggest_components(query, self.feature_set, self.component_weights)
            advice.append(Advice(_explain_predictions(query, predictions), is_confident, components))
        return advice

    def _get_assured_precision(self, predictions: list[FixerPrediction], mode: ReporterMode) -> float:
        """Return the highest precision whose threshold the first prediction reaches, or 0."""
        if not predictions:
            return 0
        return self.probability_model.thresholds[mode].get_precision(predictions[0].probability)

    def export_state(self) -> ModelState:
        index_layout, arrays = self.index.flatten()
        tables = {"source": self.snapshot_id, "feature_set": self.feature_set.version, "index": index_layout}
        arrays |= self.probability_model.to_arrays()
        arrays["votes"] = self.component_weights
        return ModelState(encode_settings(self.settings), tables, arrays)

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        feature_set = load_feature_set(state.tables["feature_set"])
        return cls(
            settings=decode_settings(cls.defaults, state.settings),
            snapshot_id=state.tables["source"],
            index=TriageIndex.unflatten(state.tables["index"], state.arrays),
            feature_set=feature_set,
            probability_model=FixerProbabilityModel.from_arrays(feature_set, state.arrays),
            component_weights=state.arrays["votes"],
        )


def _select_mode(report: ReportAtCreation, *, exclude_reporter: bool) -> ReporterMode:
    if exclude_reporter:
        return ReporterMode.EXCLUDED
    return ReporterMode.INCLUDED if report.reporter else ReporterMode.UNKNOWN


def _explain_predictions(query: Query, predictions: list[FixerPrediction]) -> tuple[Candidate, ...]:
    explainer = Explainer(query)
    candidates = []
    for name, actor_id, probability in predictions:
        report_keys, reasons = explainer.explain_suggestion(actor_id)
        candidates.append(Candidate(name, probability, report_keys, reasons))
    return tuple(candidates)


def _get_snapshot_id(snapshot: Snapshot) -> str:
    return f"{snapshot.hash} {snapshot.fold}"
