"""Skip-gram vectors, fitted by gensim on the training text and kept in the cache."""

from collections.abc import Sequence

import gensim
import numpy as np
from gensim.models import Word2Vec
from gensim.models.callbacks import CallbackAny2Vec
from numpy.typing import NDArray

from bugmill.common import cache, progress
from bugmill.text.vocabulary import Vocabulary

_TARGET_TOKEN_COUNT = 6_000_000
"""gensim's 5 epochs suit millions of words, so a smaller corpus is repeated up to about this many tokens."""

_MIN_EPOCHS = 5
_MAX_EPOCHS = 20


def fit_skipgram(
    vocabulary: Vocabulary, documents: Sequence[Sequence[str]], dimensions: int, seed: int
) -> NDArray[np.float32]:
    """Return a vector for each id of `vocabulary`, from 1, fitted on `documents`."""
    id_strings = [str(word_id) for word_id in range(vocabulary.size + 1)]
    word_ids = vocabulary.ids_by_word
    sentences = [[id_strings[word_ids[word]] for word in words if word in word_ids] for words in documents]
    token_count = max(sum(map(len, sentences)), 1)
    parameters = {
        "vector_size": dimensions,
        "epochs": min(max(_TARGET_TOKEN_COUNT // token_count, _MIN_EPOCHS), _MAX_EPOCHS),
        "sg": 1,
        "min_count": 1,
        "sample": 1e-4,
        "workers": 1,  # More would make the order of updates, and so the vectors, nondeterministic.
        "seed": seed,
    }
    array_cache = cache.ArrayCache()
    key = cache.make_cache_key("skipgram", gensim.__version__, str(parameters), *map(" ".join, sentences))
    if (matrix := array_cache.get(key)) is None:
        matrix = _train_with_progress(Word2Vec(**parameters), sentences).wv[id_strings[1:]]
        array_cache.put([(key, matrix)])
    return matrix


def _train_with_progress(model: Word2Vec, sentences: Sequence[Sequence[str]]) -> Word2Vec:
    model.build_vocab(sentences)
    with progress.track_step("Fitting word vectors", model.epochs) as step:

        class ProgressCallback(CallbackAny2Vec):  # type: ignore[misc]
            def on_epoch_end(self, model: object) -> None:
                step.advance()

        model.train(
            sentences, total_examples=len(sentences), epochs=model.epochs, callbacks=[ProgressCallback()]
        )
    return model
