"""The retrieval task: each report is a query over all earlier ones, whether or not it has a duplicate."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.common.timestamps import MICROSECONDS_PER_DAY, NEVER
from bugmill.datasets import splits
from bugmill.datasets.arrays import Mask
from bugmill.datasets.clusters import Clusters
from bugmill.datasets.corpus import Corpus
from bugmill.datasets.drop_reasons import DropReason, RowFilter
from bugmill.datasets.fold_builder import FoldBuilder
from bugmill.datasets.splits import SPLIT_INDICES, TEST, TRAIN, VALID, Fold, Period, RowTimes
from bugmill.datasets.tables import REPORT_INDEX
from bugmill.errors import NotEnoughDataError


class RetrievalFoldBuilder(FoldBuilder):
    def __init__(self, corpus: Corpus) -> None:
        super().__init__(corpus)
        self._final = Clusters.from_corpus(corpus)
        self._final.require_duplicates()
        if (corpus.created_at[self._final.has_earlier_duplicate] == NEVER).all():
            raise NotEnoughDataError(
                "These reports have no filing times, so none is known to be earlier than another; "
                "give --map created_at=COLUMN to `bugmill import` or `bugmill run`, or build pairs."
            )

    def has_examples(self, split: pa.Table) -> bool:
        return bool(pc.any(pc.greater(pc.list_value_length(split["duplicates"]), 0)).as_py())

    def compute_row_times(self) -> RowTimes:
        return RowTimes.from_filing_times(self._corpus.created_at[self._final.has_earlier_duplicate])

    def build_time_fold(self, period: Period) -> Fold:
        created_at, final = self._corpus.created_at, self._final
        at_cutoff = Clusters.from_corpus(self._corpus, period.test_from)
        is_before_cutoff = created_at < period.test_from
        row_filter = RowFilter(len(created_at))
        splits.drop_rows_outside_fold(row_filter, created_at, period)
        lacks_original = np.where(
            is_before_cutoff, at_cutoff.is_singleton_duplicate, final.is_singleton_duplicate
        )
        row_filter.drop_rows(lacks_original, DropReason.ORIGINAL_OUT_OF_SCOPE)
        # An open report may still be a duplicate. It is kept only if nothing but duplicates is ever resolved.
        if (is_before_cutoff & at_cutoff.is_resolved & ~at_cutoff.is_resolved_as_duplicate).any():
            is_undecided = ~at_cutoff.is_resolved & ~at_cutoff.has_earlier_duplicate
            row_filter.drop_rows(is_before_cutoff & is_undecided, DropReason.LABEL_UNKNOWN)
        is_known_duplicate = row_filter.kept & is_before_cutoff & at_cutoff.has_earlier_duplicate
        known_times = RowTimes.from_filing_times(created_at[is_known_duplicate])
        valid_from = splits.compute_validation_start(known_times, self._recipe, period)
        split_indices = splits.assign_by_time(created_at, valid_from, period)
        tables = [
            self._create_query_table(row_filter.kept & (split_indices == index), clusters)
            for index, clusters in ((TRAIN, at_cutoff), (VALID, at_cutoff), (TEST, final))
        ]
        return Fold(tables, row_filter.drop_counts, self._describe_window(tables[TEST]), valid_from)

    def build_final_label_folds(self) -> Iterator[Fold]:
        row_filter = RowFilter(len(self._corpus))
        row_filter.drop_rows(self._corpus.created_at == NEVER, DropReason.UNDATED)
        row_filter.drop_rows(self._final.is_singleton_duplicate, DropReason.ORIGINAL_OUT_OF_SCOPE)
        for split_indices in splits.assign_rows_randomly(row_filter.kept, self._recipe):
            tables = [
                self._create_query_table(split_indices == index, self._final) for index in SPLIT_INDICES
            ]
            yield Fold(tables, Counter(row_filter.drop_counts), self._describe_window(tables[TEST]))

    def _create_query_table(self, mask: Mask, clusters: Clusters) -> pa.Table:
        queries, created_at = np.flatnonzero(mask), self._corpus.created_at
        earlier, counts = clusters.list_earlier_duplicates(queries)
        list_ends = np.cumsum(counts)
        offsets = np.append(0, list_ends).astype(np.int32)
        duplicates = pa.ListArray.from_arrays(offsets, self._corpus.keys.take(earlier))
        has_duplicate = counts > 0
        is_reachable = has_duplicate.copy()
        if self._recipe.window_days:
            latest_duplicates = earlier[list_ends[has_duplicate] - 1]
            gaps = created_at[queries[has_duplicate]] - created_at[latest_duplicates]
            is_reachable[has_duplicate] = gaps <= self._recipe.window_days * MICROSECONDS_PER_DAY
        return pa.table({REPORT_INDEX: queries, "duplicates": duplicates, "reachable": is_reachable})

    def _describe_window(self, test: pa.Table) -> list[str]:
        if not self._recipe.window_days:
            return []
        duplicate_count = int(self._final.has_earlier_duplicate[test[REPORT_INDEX].to_numpy()].sum())
        unreachable_count = duplicate_count - int(test["reachable"].to_numpy().sum())
        share = "some"
        if self._recipe.split in ("time", "random"):
            share = f"{unreachable_count:,} of the {duplicate_count:,}"
        return [
            f"Candidates are limited to the {self._recipe.window_days:,} days before a query; "
            f"{share} test queries with a duplicate have none that recent, and count as misses."
        ]
