"""Duplicate clusters: the connected components of the links known at a cut-off."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bugmill.common.arrays import expand_ranges
from bugmill.common.timestamps import NEVER
from bugmill.datasets.arrays import IntArray, Mask
from bugmill.datasets.corpus import Corpus, Links
from bugmill.errors import NotEnoughDataError


def compute_cluster_ids(report_count: int, link_starts: IntArray, link_ends: IntArray) -> IntArray:
    """Return the lowest index in each report's cluster. Links may pass through indices >= `report_count`."""
    node_count = max(report_count, int(link_starts.max(initial=0)) + 1, int(link_ends.max(initial=0)) + 1)
    edges = (np.ones(len(link_starts), dtype=bool), (link_starts, link_ends))
    _, components = connected_components(coo_array(edges, shape=(node_count, node_count)), directed=False)
    _, first_members = np.unique(components, return_index=True)
    return np.asarray(first_members[components[:report_count]], dtype=np.int64)


@dataclass(frozen=True)
class Clusters:
    """`ids` identifies each report's cluster by the index of its earliest report."""

    ids: IntArray
    links: Links
    is_resolved_as_duplicate: Mask
    is_resolved: Mask

    @classmethod
    def from_corpus(cls, corpus: Corpus, cutoff: int = NEVER) -> "Clusters":
        links, outcomes = corpus.query_links(cutoff), corpus.query_outcomes(cutoff)
        ids = compute_cluster_ids(len(corpus), links.earlier, links.later)
        return cls(ids, links, outcomes.has_resolution(corpus.duplicate_resolutions), outcomes.is_resolved)

    @property
    def is_unlinked_duplicate(self) -> Mask:
        """The reports that were resolved as duplicates, but have no link."""
        linked_reports = np.concatenate([self.links.earlier, self.links.later])
        return self.is_resolved_as_duplicate & ~np.isin(np.arange(len(self.ids)), linked_reports)

    @property
    def is_singleton_duplicate(self) -> Mask:
        """The reports that were resolved as duplicates, but of no report in scope."""
        return np.asarray(self.is_resolved_as_duplicate & (np.bincount(self.ids)[self.ids] == 1))

    @property
    def has_earlier_duplicate(self) -> Mask:
        return np.asarray(self.ids < np.arange(len(self.ids)))

    def count_earlier_duplicates(self) -> IntArray:
        """Return the number of earlier reports in each report's cluster."""
        order = np.argsort(self.ids, kind="stable")
        sorted_ids = self.ids[order]
        counts = np.empty(len(order), dtype=np.int64)
        counts[order] = np.arange(len(order)) - np.searchsorted(sorted_ids, sorted_ids)
        return counts

    def list_earlier_duplicates(self, reports: IntArray, max_count: int = NEVER) -> tuple[IntArray, IntArray]:
        """Return up to `max_count` earliest duplicates of each of `reports`, concatenated, and the counts."""
        order = np.argsort(self.ids, kind="stable")
        counts = np.minimum(self.count_earlier_duplicates()[reports], max_count)
        starts = np.searchsorted(self.ids[order], self.ids[reports])
        return order[expand_ranges(starts, counts)], counts

    def require_duplicates(self) -> None:
        if not self.has_earlier_duplicate.any():
            raise NotEnoughDataError(
                f"No two of the {len(self.ids):,} reports in scope are linked as duplicates; import the "
                "duplicate links too, or widen the scope."
            )
