"""The default pairs model, `ranker`: logistic regression on the retrieval ranker's pairwise features."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import expit

from bugmill.common.arrays import Array
from bugmill.embeddings.sentence_encoder import SentenceEncoder
from bugmill.models.base import REFIT_CAVEAT, FitResult, ModelState, TrainingOptions
from bugmill.models.linear import create_logistic_loss, fit_linear_model
from bugmill.models.pairs.base import (
    PairModel,
    get_distinct_reports,
    has_both_labels,
    read_pairs,
    read_training_pairs,
)
from bugmill.models.pairs.features import (
    FEATURE_NAMES,
    CorpusStatistics,
    PairFeatures,
    StatusLookup,
    extract_pair_features,
)
from bugmill.models.rows import Pair, ReportAtCreation
from bugmill.models.similarity.default_weights import (
    decode_weights,
    encode_weights,
    get_overlap_notes,
    load_defaults,
)
from bugmill.models.similarity.embedding import ProjectedEncoder, add_encoder_state, restore_encoder
from bugmill.models.similarity.events import has_resolution_times
from bugmill.models.similarity.projection import fit_whitening, sample_evenly
from bugmill.models.similarity.status_features import STATUS_FEATURES
from bugmill.snapshot import Snapshot

_FEATURE_NAMES_WITH_STATUS = (*FEATURE_NAMES, *STATUS_FEATURES)
_MAX_CORPUS_REPORTS = 20_000
_MIN_PAIRS_WITH_STATUS = 100
_PRIOR_PRECISION = 4.0
"""The L2 strength with which weights are drawn towards the defaults."""


@dataclass
class PairClassifier(PairModel):
    """Two logistic regressions. `weights_with_status` scores the pairs that `status_lookup` knows."""

    used_options = ("encoder",)
    uses_history = True
    caveats = (REFIT_CAVEAT,)
    threshold = 0.5

    corpus: CorpusStatistics
    encoder: ProjectedEncoder | None
    weights: Array
    weights_with_status: Array | None = None
    uses_resolutions: bool = False
    status_lookup: StatusLookup | None = None

    @classmethod
    def prepare_training(cls, reports: Sequence[ReportAtCreation], options: TrainingOptions) -> Self:
        """Return a model with the statistics of `reports`, an encoder adapted to them, and zero weights."""
        sample, encoder = (
            sample_evenly(reports, _MAX_CORPUS_REPORTS),
            SentenceEncoder.from_name(options.encoder),
        )
        adapted_encoder = fit_whitening(encoder, sample) if encoder else None
        return cls(CorpusStatistics.from_reports(sample), adapted_encoder, np.zeros(len(FEATURE_NAMES)))

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        """There is no hyperparameter to tune, so the validation pairs are used for training too."""
        train, valid = read_training_pairs(snapshot), read_pairs(snapshot, "valid")
        pairs, labels = train.pairs + valid.pairs, np.array(train.labels + valid.labels)
        model = cls.prepare_training(get_distinct_reports(pairs), options)
        defaults = load_defaults("pairs", has_encoder=model.encoder is not None)
        prior_mean = decode_weights(defaults["weights"], FEATURE_NAMES)
        features = model.extract_features(pairs).matrix
        model.weights = fit_linear_model(features, create_logistic_loss(labels), prior_mean, _PRIOR_PRECISION)

        model.uses_resolutions = has_resolution_times(snapshot)
        status = StatusLookup(snapshot, with_resolutions=model.uses_resolutions).extract_features(pairs)
        is_known = ~np.isnan(status[:, 0])
        if is_known.sum() >= _MIN_PAIRS_WITH_STATUS and has_both_labels(labels[is_known]):
            model.weights_with_status = _fit_weights_with_status(
                features[is_known], status[is_known], labels[is_known], prior_mean
            )
        return model, FitResult(notes=get_overlap_notes("pairs", snapshot))

    def with_history(self, snapshot: Snapshot | str | Path) -> Self:
        if not isinstance(snapshot, Snapshot):
            snapshot = Snapshot.open(snapshot)
        model = copy(self)
        model.status_lookup = StatusLookup(snapshot, with_resolutions=self.uses_resolutions)
        return model

    def extract_features(self, pairs: Sequence[Pair]) -> PairFeatures:
        return extract_pair_features(pairs, self.corpus, self.encoder)

    def score_pairs(self, pairs: Sequence[Pair]) -> Array:
        features, have_words = self.extract_features(pairs)
        logits = (features * self.weights).sum(1)
        if self.status_lookup and self.weights_with_status is not None:
            features_with_status = np.hstack([features, self.status_lookup.extract_features(pairs)])
            logits_with_status = (features_with_status * self.weights_with_status).sum(1)
            logits = np.where(np.isnan(logits_with_status), logits, logits_with_status)
        return np.asarray(expit(logits) * have_words)

    def export_state(self) -> ModelState:
        weights_with_status = None
        if self.weights_with_status is not None:
            weights_with_status = encode_weights(self.weights_with_status, _FEATURE_NAMES_WITH_STATUS)
        settings = {
            "weights": encode_weights(self.weights, FEATURE_NAMES),
            "informed": weights_with_status,
            "reads_outcomes": self.uses_resolutions,
            "reports": self.corpus.document_count,
        }
        arrays = {
            "hashes": self.corpus.term_hashes.view(np.int64),
            "counts": self.corpus.document_frequencies,
            "fields": self.corpus.mean_metadata_cosines,
        }
        return add_encoder_state(ModelState(settings, {}, arrays), self.encoder)

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        settings, arrays = state.settings, state.arrays
        corpus = CorpusStatistics(
            term_hashes=arrays["hashes"].view(np.uint64),
            document_frequencies=arrays["counts"],
            document_count=settings["reports"],
            mean_metadata_cosines=arrays["fields"],
        )
        model = cls(corpus, restore_encoder(state), decode_weights(settings["weights"], FEATURE_NAMES))
        model.uses_resolutions = settings["reads_outcomes"]
        if settings["informed"]:
            model.weights_with_status = decode_weights(settings["informed"], _FEATURE_NAMES_WITH_STATUS)
        return model


def _fit_weights_with_status(features: Array, status: Array, labels: Array, prior_mean: Array) -> Array:
    """Fit on centered status features, so that the prior of the bias holds, then undo the centering."""
    status_means = status.mean(0)
    weights = fit_linear_model(
        np.hstack([features, status - status_means]),
        create_logistic_loss(labels),
        np.pad(prior_mean, (0, len(STATUS_FEATURES))),
        _PRIOR_PRECISION,
    )
    weights[FEATURE_NAMES.index("bias")] -= status_means @ weights[len(FEATURE_NAMES) :]
    return weights
