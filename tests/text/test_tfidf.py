"""TF-IDF vectors."""

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from bugmill.text.tfidf import StoredTfidfVectorizer
from bugmill.text.tokens import Tokenizer


def test_transform_matches_scikit_learn():
    texts, queries = ["disk disk full", "disk lost", ""], ["full disk disk disk new", ""]
    expected = TfidfVectorizer(sublinear_tf=True).fit(texts).transform(queries).toarray()
    assert StoredTfidfVectorizer.fit(Tokenizer(), texts).transform(queries).toarray() == pytest.approx(
        expected
    )
