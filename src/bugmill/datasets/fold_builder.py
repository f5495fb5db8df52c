"""The interface through which a task provides its splits."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa

from bugmill.datasets.corpus import Corpus
from bugmill.datasets.recipe import Recipe
from bugmill.datasets.splits import Fold, Period, RowTimes


class FoldBuilder(ABC):
    """Builds one task's folds. A constructor raises `NotEnoughDataError` if `corpus` has no labels."""

    example_noun: ClassVar[str] = "duplicates"
    """What a split must contain, for error messages."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._recipe = corpus, corpus.recipe

    @classmethod
    def get_label_origin(cls, recipe: Recipe) -> str:
        """Return the manifest's `label_origin`, which is a stored value."""
        return "duplicate links"

    def has_examples(self, split: pa.Table) -> bool:
        """Return whether `split`, a table of a `Fold`, can be trained or scored on."""
        return len(split) > 0

    @abstractmethod
    def compute_row_times(self) -> RowTimes:
        """Return the times of the rows that the split ratios count."""

    @abstractmethod
    def build_time_fold(self, period: Period) -> Fold:
        """Return the fold that tests on `period`, and trains on what was known before it."""

    @abstractmethod
    def build_final_label_folds(self) -> Iterator[Fold]:
        """Yield the folds of a random, k-fold or ordered split, which has no cut-off."""
