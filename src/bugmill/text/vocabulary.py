"""Mapping words to integer ids. Stemming is part of the mapping, so a fitted vocabulary needs no stemmer."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

PADDING_ID = 0
MAX_VOCABULARY_SIZE = 100_000
_REGULAR_SUFFIXES = ("", "e", "s", "es", "ed", "ing")


@dataclass(frozen=True)
class Vocabulary:
    """Word ids from 1, in descending order of frequency. With `stemmed`, words of one stem share an id."""

    ids_by_word: dict[str, int]
    stemmed: bool = False

    @classmethod
    def fit(cls, documents: Iterable[Sequence[str]], *, min_count: int = 2, stem: bool = False) -> Self:
        """Return the vocabulary of the words, or stems, that occur at least `min_count` times."""
        word_counts = Counter(chain.from_iterable(documents))
        terms_by_word = _map_to_stems(word_counts) if stem else {word: word for word in word_counts}
        term_counts: Counter[str] = Counter()
        for word, count in word_counts.items():
            term_counts[terms_by_word[word]] += count
        terms = [term for term, count in term_counts.most_common(MAX_VOCABULARY_SIZE) if count >= min_count]
        term_ids = {term: term_id for term_id, term in enumerate(terms, 1)}
        terms_by_word = {word: term for word, term in terms_by_word.items() if term in term_ids}
        if stem:
            terms_by_word |= _generate_inflections(terms_by_word)
        return cls({word: term_ids[term] for word, term in terms_by_word.items()}, stem)

    @cached_property
    def size(self) -> int:
        """The highest id."""
        return max(self.ids_by_word.values(), default=PADDING_ID)

    def encode(self, words: Iterable[str], bucket_count: int) -> NDArray[np.int32]:
        """Return the ids of `words`. Unknown words are hashed to the `bucket_count` ids after `size`."""
        get_id, first_bucket = self.ids_by_word.get, self.size + 1
        ids = [get_id(word) or first_bucket + crc32(word.encode()) % bucket_count for word in words]
        return np.array(ids, np.int32)


def _map_to_stems(words: Collection[str]) -> dict[str, str]:
    # Imported here because `analyzers` requires PyStemmer, which a machine that only trains may lack.
    from bugmill.text.analyzers import stem_tokens

    return dict(zip(words, stem_tokens(words), strict=True))


def _generate_inflections(stems_by_word: dict[str, str]) -> dict[str, str]:
    """Return the regular forms of the words that have the same stem, whether or not they were seen."""
    candidates = [
        (base + suffix, stem)
        for word, stem in stems_by_word.items()
        for base in (word, stem)
        for suffix in _REGULAR_SUFFIXES
    ]
    actual_stems = _map_to_stems(dict(candidates))
    return {form: stem for form, stem in candidates if actual_stems[form] == stem}
