"""The vector space model baseline: the cosine of two reports' TF-IDF vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bugmill.common.arrays import Array
from bugmill.models.base import FitResult, ModelState, TrainingOptions
from bugmill.models.pairs.base import PairModel, get_distinct_reports, read_training_pairs
from bugmill.models.rows import Pair
from bugmill.models.settings import decode_settings, encode_settings
from bugmill.snapshot import Snapshot
from bugmill.text.tfidf import StoredTfidfVectorizer
from bugmill.text.tokens import Tokenizer


@dataclass
class VectorSpaceModel(PairModel):
    tfidf: StoredTfidfVectorizer
    threshold: float = 0.5

    @classmethod
    def fit(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        texts = [report.text for report in get_distinct_reports(read_training_pairs(snapshot).pairs)]
        model = cls(StoredTfidfVectorizer.fit(Tokenizer(drop_stop_words=True), texts))
        return model, FitResult(notes=model._fit_threshold(snapshot))

    def score_pairs(self, pairs: Sequence[Pair]) -> Array:
        first_vectors = self.tfidf.transform([first.text for first, _ in pairs])
        second_vectors = self.tfidf.transform([second.text for _, second in pairs])
        return np.asarray(first_vectors.multiply(second_vectors).sum(1)).ravel().clip(0, 1)

    def export_state(self) -> ModelState:
        settings = {"tokenizer": encode_settings(self.tfidf.tokenizer), "threshold": self.threshold}
        return ModelState(settings, {"terms": self.tfidf.terms}, {"idf": self.tfidf.idf})

    @classmethod
    def restore(cls, state: ModelState, device: str | None) -> Self:
        tokenizer = decode_settings(Tokenizer(), state.settings["tokenizer"])
        tfidf = StoredTfidfVectorizer(tokenizer, state.tables["terms"], state.arrays["idf"])
        return cls(tfidf, state.settings["threshold"])
