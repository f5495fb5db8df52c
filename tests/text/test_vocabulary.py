"""Word ids."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugmill.text.tokens import Tokenizer
from bugmill.text.vocabulary import PADDING_ID, Vocabulary


def test_vocabulary_orders_by_frequency_and_treats_rare_words_as_unknown():
    vocabulary = Vocabulary.fit([["b", "a", "a"], ["a", "b", "c"]])
    assert vocabulary.encode(["a", "b", "c", "d"], bucket_count=1).tolist() == [1, 2, 3, 3]


def test_vocabulary_gives_unseen_inflections_the_id_of_their_stem():
    vocabulary = Vocabulary.fit([["fails", "failed", "closing", "closed"]], stem=True)
    words = ["fails", "failing", "fail", "close", "closes", "failure"]
    assert vocabulary.encode(words, bucket_count=1).tolist() == [1, 1, 1, 2, 2, 3]


@pytest.mark.slow
@given(st.text(), st.text(), st.booleans())
def test_encode_returns_ids_within_the_embedding_table(training_text, new_text, stem):
    vocabulary = Vocabulary.fit([Tokenizer()(training_text)], min_count=1, stem=stem)
    assert set(vocabulary.encode(Tokenizer()(training_text), 7)) == set(range(1, vocabulary.size + 1))
    assert all(
        PADDING_ID < word_id <= vocabulary.size + 7 for word_id in vocabulary.encode(Tokenizer()(new_text), 7)
    )
