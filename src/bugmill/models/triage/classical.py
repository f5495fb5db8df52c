"""The base class of the classical baselines, which classify TF-IDF vectors and store a few arrays."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bugmill.common.arrays import Arrays
from bugmill.common.sparse_matrices import Sparse
from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.rows import ReportAtCreation
from bugmill.models.settings import boolean_field, decode_settings, encode_settings
from bugmill.models.triage.base import Scores, TriageModel
from bugmill.models.triage.labels import Labels, read_labeled_reports
from bugmill.snapshot import Snapshot
from bugmill.text.tfidf import StoredTfidfVectorizer
from bugmill.text.tokens import Tokenizer


@dataclass(frozen=True)
class TfidfClassifierSettings:
    """With `refit`, the model is fitted on the validation rows too."""

    refit: bool = boolean_field("refit", default=False)


@dataclass
class TfidfClassifier(TriageModel):
    """A subclass implements `_fit_arrays` and `_score_vectors`. `people` are the classes."""

    settings: Any
    tfidf: StoredTfidfVectorizer
    people: list[str]
    arrays: Arrays

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        settings = cls.resolve_settings(options)
        reports, labels = read_labeled_reports(snapshot, with_validation=settings.refit)
        texts = [report.text for report in reports]
        tfidf = StoredTfidfVectorizer.fit(Tokenizer(), texts)
        arrays = cls._fit_arrays(tfidf.transform(texts), labels, settings, options.seed)
        return cls(settings, tfidf, labels.people, arrays), FitResult()

    @staticmethod
    @abstractmethod
    def _fit_arrays(vectors: Sparse, labels: Labels, settings: Any, seed: int) -> Arrays:
        """Fit on the TF-IDF `vectors`, and return the arrays by their stored names."""

    @abstractmethod
    def _score_vectors(self, vectors: Sparse) -> NDArray[np.floating[Any]]:
        """Return a finite score for each row of `vectors` and each class."""

    def _compute_scores(self, reports: Sequence[ReportAtCreation]) -> Scores:
        return self.people, self._score_vectors(self.tfidf.transform([report.text for report in reports]))

    def export_state(self) -> ModelState:
        return ModelState(
            {"tokenizer": encode_settings(self.tfidf.tokenizer), **encode_settings(self.settings)},
            {"terms": self.tfidf.terms, "people": self.people},
            {"idf": self.tfidf.idf, **self.arrays},
        )

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        arrays = dict(state.arrays)
        tokenizer = decode_settings(Tokenizer(), state.settings["tokenizer"])
        tfidf = StoredTfidfVectorizer(tokenizer, state.tables["terms"], arrays.pop("idf"))
        return cls(decode_settings(cls.defaults, state.settings), tfidf, state.tables["people"], arrays)
