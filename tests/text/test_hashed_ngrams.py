"""The hashed n-gram vectorizer."""

import numpy as np
import pytest

from bugmill.text.hashed_ngrams import FEATURE_GROUPS, HashedNgramVectorizer, split_by_group
from tests.labeled_texts import make_labeled_texts

TEXTS, FIXERS = make_labeled_texts(96, 0)
VECTORS = HashedNgramVectorizer.fit_transform(TEXTS, lambda count: None)


def test_feature_groups_have_their_weights_in_a_unit_vector():
    vectors = HashedNgramVectorizer.fit_transform(
        ["NullPointer in build 20041003", "", "x"], lambda count: None
    )
    squares = split_by_group(vectors).power(2).sum(axis=1).reshape(3, -1)
    assert squares[0] == pytest.approx([group.weight for group in FEATURE_GROUPS])
    assert squares[:2].sum(1) == pytest.approx([1, 0])


def test_transform_text_matches_fit_transform():
    frequencies = np.bincount(VECTORS[1:].indices, minlength=VECTORS.shape[1])
    assert (
        abs(HashedNgramVectorizer(frequencies, len(TEXTS)).transform_text(TEXTS[0]) - VECTORS[:1]).max()
        < 1e-6
    )


def test_transform_text_keeps_the_values_that_stored_models_depend_on():
    vector = HashedNgramVectorizer(np.zeros(len(FEATURE_GROUPS) << 10, np.int32), 1).transform_text(
        "NullPointer in a.b\nnaïve 2014-03-27 x86"
    )
    assert (vector.nnz, vector.indices.sum(), vector.sum()) == pytest.approx((184, 944585, 12.74651))
