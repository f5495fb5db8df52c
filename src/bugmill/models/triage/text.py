"""The `text` triage model: kernel ridge regression on hashed n-grams, followed by a residual reranker."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from bugmill.common import progress
from bugmill.common.sparse_matrices import pack_sparse_matrix, unpack_sparse_matrix
from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.nn.devices import choose_device
from bugmill.models.rows import ReportAtCreation
from bugmill.models.settings import boolean_field, bounded_field, decode_settings, encode_settings
from bugmill.models.triage.base import Scores, TriageModel
from bugmill.models.triage.kernel.class_profiles import ClassProfiles
from bugmill.models.triage.kernel.reranker import ResidualReranker
from bugmill.models.triage.kernel.ridge import KernelRidge, predict_all_classes
from bugmill.models.triage.kernel.training import KernelModelTrainer
from bugmill.models.triage.labels import Labels, read_labeled_reports
from bugmill.snapshot import Snapshot
from bugmill.text.hashed_ngrams import HashedNgramVectorizer
from bugmill.text.tfidf import require_words
from bugmill.text.tokens import Tokenizer


@dataclass(frozen=True)
class KernelTextSettings:
    """With `refit`, the validation rows are fitted too. `block_size` limits the rows of one regression."""

    refit: bool = boolean_field("refit", default=True)
    ridge_penalty: float = bounded_field("ridge", 0.15, 0.01, 100)
    block_size: int = bounded_field("block", 5000, 16, 40_000)


@dataclass
class KernelTextModel(TriageModel):
    """A score is the probability that the person fixes the report, for reports like the training ones."""

    defaults = KernelTextSettings()
    used_options = ("device",)

    settings: KernelTextSettings
    people: list[str]
    profiles: ClassProfiles
    regressors: list[KernelRidge]
    reranker: ResidualReranker

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        settings, device = cls.resolve_settings(options), choose_device(options.device)
        reports, labels = read_labeled_reports(snapshot, with_validation=settings.refit)
        texts = [report.text for report in reports]
        return cls.fit_texts(texts, labels, settings, options.seed, device), FitResult(device=str(device))

    @classmethod
    def fit_texts(
        cls,
        texts: Sequence[str],
        labels: Labels,
        settings: KernelTextSettings,
        seed: int,
        device: torch.device,
    ) -> Self:
        """Return a model fitted on `texts` and their `labels`. The result does not depend on their order."""
        require_words(Tokenizer(), texts)
        order = sorted(range(len(texts)), key=lambda row: (labels.class_indexes[row], texts[row]))
        with progress.track_step("Vectorizing the reports", len(texts)) as step:
            vectors = HashedNgramVectorizer.fit_transform([texts[row] for row in order], step.advance)
        sorted_labels = Labels(labels.people, labels.class_indexes[order])
        profiles = ClassProfiles(vectors.T.tocsr(), sorted_labels.class_counts)
        trainer = KernelModelTrainer(vectors, sorted_labels, profiles, seed, device)
        regressors, reranker = trainer.fit(settings.ridge_penalty, settings.block_size)
        return cls(settings, labels.people, profiles, regressors, reranker)

    def _compute_scores(self, reports: Sequence[ReportAtCreation]) -> Scores:
        return self.people, np.array([self._predict_probabilities(report.text) for report in reports])

    def _predict_probabilities(self, text: str) -> Any:
        vector = self._vectorizer.transform_text(text)
        similarities = torch.from_numpy(vector.data @ self.profiles.postings[vector.indices])[None]
        ridge_scores = predict_all_classes(self.regressors, similarities)
        features = self.profiles.compute_features(vector, similarities, ridge_scores)
        return self.reranker(features[0]).double().softmax(0).numpy()

    @cached_property
    def _vectorizer(self) -> HashedNgramVectorizer:
        postings = self.profiles.postings
        return HashedNgramVectorizer(np.diff(postings.indptr), postings.shape[1])

    def export_state(self) -> ModelState:
        arrays = {
            "fixes": self.profiles.class_sizes,
            **pack_sparse_matrix("postings", self.profiles.postings),
        }
        arrays |= self.reranker.to_arrays("judge")
        prefixes = [f"ridge{index}" for index in range(len(self.regressors))]
        for prefix, regressor in zip(prefixes, self.regressors, strict=True):
            arrays |= regressor.to_arrays(prefix)
        return ModelState(encode_settings(self.settings), {"people": self.people, "ridges": prefixes}, arrays)

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        arrays = state.arrays
        return cls(
            decode_settings(cls.defaults, state.settings),
            state.tables["people"],
            ClassProfiles(unpack_sparse_matrix("postings", arrays), arrays["fixes"]),
            [KernelRidge.from_arrays(arrays, prefix) for prefix in state.tables["ridges"]],
            ResidualReranker.from_arrays(arrays, "judge"),
        )
