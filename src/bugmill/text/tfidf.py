"""TF-IDF vectors whose fitted state is a list of terms and an array, so that storing needs no pickle."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

from bugmill.errors import NotEnoughDataError
from bugmill.text.tokens import Tokenizer
from bugmill.text.vocabulary import MAX_VOCABULARY_SIZE


def require_words(tokenizer: Tokenizer, texts: Sequence[str]) -> None:
    """Raise `NotEnoughDataError` unless `tokenizer` finds a word in at least one of `texts`."""
    if not any(map(tokenizer, texts)):
        raise NotEnoughDataError(
            "The training reports have no words; check that their summaries were imported."
        )


@dataclass(frozen=True)
class StoredTfidfVectorizer:
    """Unit-length vectors of log term frequency times inverse document frequency."""

    tokenizer: Tokenizer
    terms: list[str]
    idf: NDArray[np.float32]

    @classmethod
    def fit(cls, tokenizer: Tokenizer, texts: Sequence[str]) -> "StoredTfidfVectorizer":
        require_words(tokenizer, texts)
        vectorizer = TfidfVectorizer(
            analyzer=tokenizer, max_features=MAX_VOCABULARY_SIZE, dtype=np.float32
        ).fit(texts)
        return cls(tokenizer, vectorizer.get_feature_names_out().tolist(), vectorizer.idf_)

    def transform(self, texts: Sequence[str]) -> Any:
        """Return a sparse matrix with a row for each text."""
        return self._vectorizer.transform(texts)

    @cached_property
    def _vectorizer(self) -> Any:
        vectorizer = TfidfVectorizer(
            analyzer=self.tokenizer, vocabulary=self.terms, sublinear_tf=True, dtype=np.float32
        )
        vectorizer.idf_ = self.idf
        return vectorizer
