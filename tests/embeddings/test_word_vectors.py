"""Fitting, whitening and storing word vectors."""

import numpy as np
import pytest

from bugmill import FormatError
from bugmill.embeddings import word_vectors
from bugmill.embeddings.embedding import Embedding
from bugmill.embeddings.word_vectors import WordVectors, whiten_partially


@pytest.mark.slow
@pytest.mark.usefixtures("gensim")
def test_skipgram_neighbors_share_their_topic():
    random = np.random.default_rng(0)
    documents = [[f"{topic}x{word}" for word in random.integers(20, size=30)] for topic in range(10)] * 200
    fitted = Embedding("skipgram").create_vectors(documents, "origin", stem=False, seed=0)
    matrix = fitted.matrix - fitted.matrix.mean(0)
    topics = np.array([word[0] for word in fitted.vocabulary.ids_by_word])
    rows = matrix[np.array(list(fitted.vocabulary.ids_by_word.values())) - 1]
    closest = (rows @ rows.T - 1e6 * np.eye(len(rows))).argmax(1)
    assert (topics[closest] == topics).mean() > 0.9


def test_whiten_partially_keeps_directions_and_takes_the_root_of_their_scales():
    whitened = whiten_partially(np.array([[16, 0], [-16, 0], [0, 1], [0, -1]], np.float32) + 5)
    assert whitened == pytest.approx(np.array([[1.6, 0], [-1.6, 0], [0, 0.4], [0, -0.4]]), abs=1e-5)


def test_load_inverts_save_and_rejects_other_files(tmp_path, monkeypatch):
    fitted, path = (
        Embedding("random").create_vectors([["é", "é"]], "origin", stem=True, seed=0),
        tmp_path / "vectors",
    )
    fitted.save(path)
    loaded = WordVectors.load(path)
    assert (loaded.vocabulary, loaded.origin) == (fitted.vocabulary, "origin")
    assert np.array_equal(loaded.matrix, fitted.matrix)
    monkeypatch.setattr(word_vectors, "FORMAT_VERSION", 0)
    with pytest.raises(FormatError, match="upgrade"):
        WordVectors.load(path)
    np.save(tmp_path / "array.npy", fitted.matrix)
    for content in (b"", b"the 0.1 0.2\n", path.read_bytes()[:-40], (tmp_path / "array.npy").read_bytes()):
        path.write_bytes(content)
        with pytest.raises(FormatError, match="bugmill vectors"):
            WordVectors.load(path)
