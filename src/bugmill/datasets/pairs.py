"""The pairs task: duplicate and non-duplicate pairs, with each cluster in only one split."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bugmill import snapshot
from bugmill.common.timestamps import NEVER
from bugmill.datasets import splits
from bugmill.datasets.arrays import IntArray, Mask
from bugmill.datasets.clusters import Clusters
from bugmill.datasets.corpus import Corpus
from bugmill.datasets.drop_reasons import DropReason, RowFilter
from bugmill.datasets.fold_builder import FoldBuilder
from bugmill.datasets.negatives import NegativeSampler
from bugmill.datasets.splits import SPLIT_INDICES, Fold, Period, RowTimes


@dataclass(frozen=True)
class _PositivePairs:
    """Duplicate pairs from `clusters`, sorted by their `later` report."""

    clusters: Clusters
    earlier: IntArray
    later: IntArray

    @property
    def cluster_ids(self) -> IntArray:
        return self.clusters.ids[self.later]

    def filter_pairs(self, mask: Mask) -> "_PositivePairs":
        return _PositivePairs(self.clusters, self.earlier[mask], self.later[mask])

    def find_cluster_members(self) -> Mask:
        """Return a mask of the reports that are in the cluster of any pair."""
        return np.isin(self.clusters.ids, self.cluster_ids)


class PairsFoldBuilder(FoldBuilder):
    def __init__(self, corpus: Corpus) -> None:
        super().__init__(corpus)
        self._final = self._find_positives(NEVER)
        self._final.clusters.require_duplicates()
        self._negative_sampler = NegativeSampler(corpus)

    def compute_row_times(self) -> RowTimes:
        """A pair counts as known once its later report has any link."""
        links = self._final.clusters.links
        first_linked_at = np.full(max(len(self._corpus), int(links.later.max()) + 1), NEVER)
        for endpoints in (links.earlier, links.later):
            np.minimum.at(first_linked_at, endpoints, links.known_at)
        times = self._compute_filing_times(self._final)
        known_at = np.maximum(first_linked_at[self._final.later], times.filed_at)
        return RowTimes(times.filed_at, known_at, times.group_started_at)

    def build_time_fold(self, period: Period) -> Fold:
        created_at, final = self._corpus.created_at, self._final
        at_cutoff = self._find_positives(period.test_from)
        at_cutoff = at_cutoff.filter_pairs(created_at[at_cutoff.later] < period.test_from)
        valid_from = splits.compute_validation_start(
            self._compute_filing_times(at_cutoff), self._recipe, period
        )

        row_filter = RowFilter(len(final.later))
        splits.drop_rows_outside_fold(row_filter, created_at[final.later], period)
        is_before_cutoff = created_at[final.later] < period.test_from
        was_linked = at_cutoff.clusters.ids[final.earlier] == at_cutoff.clusters.ids[final.later]
        row_filter.drop_rows(is_before_cutoff & ~was_linked, DropReason.LABEL_UNKNOWN)

        train = at_cutoff.filter_pairs(created_at[at_cutoff.later] < valid_from)
        valid = at_cutoff.filter_pairs(created_at[at_cutoff.later] >= valid_from)
        test = final.filter_pairs(row_filter.kept & ~is_before_cutoff)
        # The validation clusters are known at the cut-off, so the training negatives can avoid them.
        is_reserved = valid.find_cluster_members() & ~train.find_cluster_members()
        fold = Fold([], row_filter.drop_counts + self._count_unusable_pairs(), valid_from=valid_from)
        is_used = np.zeros(len(created_at), dtype=bool)
        self._append_split(
            fold, train, (created_at < valid_from) & ~is_reserved, is_used, prefer_resolved=True
        )
        self._append_split(fold, valid, created_at < period.test_from, is_used, prefer_resolved=True)
        self._append_split(fold, test, created_at < period.test_before, is_used)
        return fold

    def build_final_label_folds(self) -> Iterator[Fold]:
        final, report_count = self._final, len(self._corpus)
        if not self._recipe.disjoint:
            pools = [np.ones(report_count, dtype=bool)] * len(SPLIT_INDICES)
            for pair_splits in splits.assign_rows_randomly(
                np.ones(len(final.later), dtype=bool), self._recipe
            ):
                yield self._build_assigned_fold(pair_splits, pools)
            return
        pair_counts = np.bincount(final.cluster_ids, minlength=report_count)
        has_pairs = pair_counts > 0
        paired_assignments = splits.assign_groups_randomly(pair_counts[has_pairs], self._recipe)
        unpaired_assignments = splits.assign_rows_randomly(~has_pairs[final.clusters.ids], self._recipe)
        for paired_splits, cluster_splits in zip(paired_assignments, unpaired_assignments, strict=True):
            cluster_splits[has_pairs] = paired_splits
            report_splits = cluster_splits[final.clusters.ids]
            pools = [report_splits == index for index in SPLIT_INDICES]
            yield self._build_assigned_fold(report_splits[final.later], pools)

    def _build_assigned_fold(self, pair_splits: IntArray, pools: list[Mask]) -> Fold:
        fold = Fold([], self._count_unusable_pairs())
        is_used = np.zeros(len(self._corpus), dtype=bool)
        for index, pool in enumerate(pools):
            self._append_split(fold, self._final.filter_pairs(pair_splits == index), pool, is_used)
        return fold

    def _append_split(
        self,
        fold: Fold,
        positives: _PositivePairs,
        pool: Mask,
        is_used: Mask,
        *,
        prefer_resolved: bool = False,
    ) -> None:
        """Append `positives`, and negatives from `pool`, to `fold` as its next split.

        `is_used` marks the reports of the earlier splits, and is updated. With `prefer_resolved`, an open
        report, which may still be a duplicate, is a negative only if `pool` has no resolved one.
        """
        clusters = positives.clusters
        if self._recipe.disjoint:
            is_excluded = np.isin(clusters.ids, clusters.ids[is_used])
            excluded_count = int(is_excluded[positives.later].sum())
            fold.drop_counts += Counter({DropReason.CLUSTER_IN_EARLIER_SPLIT: excluded_count})
            positives, pool = positives.filter_pairs(~is_excluded[positives.later]), pool & ~is_excluded
        pool = pool & ~clusters.is_unlinked_duplicate
        if prefer_resolved and (pool & clusters.is_resolved & ~positives.find_cluster_members()).any():
            pool &= clusters.is_resolved
        split_name = snapshot.SPLITS[len(fold.tables)]
        negatives, anchors = self._negative_sampler.sample_negatives(
            positives.earlier, positives.later, pool, clusters.ids, split_name
        )
        if len(negatives) < round(len(positives.later) * self._recipe.negative_ratio):
            fold.notes.append(f"The {split_name} split has too few reports to reach negative_ratio.")
        earlier = np.concatenate([positives.earlier, negatives])
        later = np.concatenate([positives.later, anchors])
        is_used[earlier] = is_used[later] = True
        order, keys = np.lexsort((earlier, later)), self._corpus.keys
        labels = (order < len(positives.later)).astype(np.int8)
        columns = [keys.take(earlier[order]), keys.take(later[order]), labels]
        fold.tables.append(pa.table(columns, snapshot.PAIRS.names))

    def _find_positives(self, cutoff: int) -> _PositivePairs:
        clusters = Clusters.from_corpus(self._corpus, cutoff)
        if self._recipe.transitive:
            duplicates = np.flatnonzero(clusters.has_earlier_duplicate)
            earlier, counts = clusters.list_earlier_duplicates(duplicates, self._recipe.max_partners)
            return _PositivePairs(clusters, earlier, np.repeat(duplicates, counts))
        is_in_scope = clusters.links.later < len(self._corpus)
        earlier, later = clusters.links.earlier[is_in_scope], clusters.links.later[is_in_scope]
        order = np.lexsort((earlier, later))
        return _PositivePairs(clusters, earlier[order], later[order])

    def _compute_filing_times(self, positives: _PositivePairs) -> RowTimes:
        filed_at = self._corpus.created_at[positives.later]
        if not self._recipe.disjoint:
            return RowTimes.from_filing_times(filed_at)
        cluster_started_at = np.full(len(self._corpus), NEVER)
        np.minimum.at(cluster_started_at, positives.cluster_ids, filed_at)
        return RowTimes(filed_at, filed_at, cluster_started_at[positives.cluster_ids])

    def _count_unusable_pairs(self) -> Counter[DropReason]:
        clusters, report_count = self._final.clusters, len(self._corpus)
        leaves_scope = (clusters.links.earlier < report_count) & (clusters.links.later >= report_count)
        unpaired_reason = (
            DropReason.BEYOND_MAX_PARTNERS if self._recipe.transitive else DropReason.INDIRECT_PAIR
        )
        counts = {
            DropReason.UNLINKED_DUPLICATE: int(clusters.is_unlinked_duplicate.sum()),
            DropReason.LINK_OUT_OF_SCOPE: int(leaves_scope.sum()),
            unpaired_reason: int(clusters.count_earlier_duplicates().sum()) - len(self._final.later),
        }
        return Counter({reason: count for reason, count in counts.items() if count > 0})
