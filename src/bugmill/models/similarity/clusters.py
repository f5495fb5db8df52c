"""Duplicate clusters as of a given time: the connected components of the links known by then."""

from typing import NamedTuple

import numpy as np

from bugmill.common.arrays import Array
from bugmill.common.timestamps import NEVER
from bugmill.index import EventLog, EventView, LogView
from bugmill.index.arrays import DynamicArray, group_by_key
from bugmill.models.similarity.events import FIXED, LINK_STREAM, REOPENED, RESOLUTION_STREAM


class Clusters(NamedTuple):
    """For each row, properties of its cluster. A report without links is a cluster by itself.

    `labels` are the clusters' first rows. `resolution_times` say when the last member was resolved, and are
    `NEVER` while any member is open. `is_fixed` says whether any member is fixed.
    """

    labels: Array
    sizes: Array
    latest_filing_times: Array
    resolution_times: Array
    is_fixed: Array

    def get_members(self, row: int) -> list[int]:
        """Return the rows of the cluster of `row`, oldest first."""
        if self.sizes[row] == 1:
            return [row]
        return list(np.flatnonzero(self.labels == self.labels[row]).tolist())


class ClusterCursor:
    """Maintains `Clusters` incrementally while views of an `EventLog` move forward in time.

    Moving back past an event starts again from the first event. Threads must not share it without a lock.
    """

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self.reset()

    def reset(self) -> None:
        """Discard all state. Call this after removing events from the log."""
        self._time = self._replay_from = -NEVER
        self._clusters = [DynamicArray(values) for values in self._create_singletons(0)]
        self._report_resolution_times = DynamicArray(np.full(len(self._log), NEVER))
        self._report_is_fixed = DynamicArray(np.zeros(len(self._log), bool))

    def replay_from(self, time: int) -> None:
        """Call this after appending a link or resolution at `time`, which the cursor may have passed."""
        self._replay_from = min(self._replay_from, time)

    def get_clusters(self, view: LogView) -> Clusters:
        """Return the clusters as of `view`. The arrays are valid until the next call."""
        if view.time < self._time and self._has_events_since(view):
            self.reset()
        self._append_new_reports()
        clusters = Clusters(*(column.values for column in self._clusters))
        if self._replay_from < view.time:
            changed_rows = np.append(
                self._apply_links(view[LINK_STREAM], clusters),
                self._apply_resolutions(view[RESOLUTION_STREAM], clusters),
            )
            if len(changed_rows):
                self._aggregate_clusters(clusters.labels[changed_rows], clusters)
        self._time = self._replay_from = view.time
        return clusters

    def _has_events_since(self, view: LogView) -> bool:
        current = self._log.as_of(self._time)
        return any(len(view[stream]) < len(current[stream]) for stream in (LINK_STREAM, RESOLUTION_STREAM))

    def _create_singletons(self, first_row: int) -> Clusters:
        filing_times = self._log.filing_times[first_row:]
        count = len(filing_times)
        rows = np.arange(first_row, first_row + count, dtype=np.int32)
        sizes, is_fixed = np.ones(count, np.int32), np.zeros(count, bool)
        return Clusters(rows, sizes, filing_times.copy(), np.full(count, NEVER), is_fixed)

    def _append_new_reports(self) -> None:
        if (first_row := len(self._report_is_fixed)) < len(self._log):
            singletons = self._create_singletons(first_row)
            for column, values in zip(self._clusters, singletons, strict=True):
                column.extend(values)
            self._report_resolution_times.extend(singletons.resolution_times)
            self._report_is_fixed.extend(singletons.is_fixed)

    def _apply_links(self, links: EventView, clusters: Clusters) -> Array:
        """Merge the labels of newly linked clusters. Return a row of each cluster that may have changed."""
        start = links.times.searchsorted(self._replay_from)
        rows, targets = links.rows[start:], links.targets[start:]
        if len(rows):
            _merge_labels(clusters.labels, rows, targets)
        return rows

    def _apply_resolutions(self, resolutions: EventView, clusters: Clusters) -> Array:
        """Record new resolutions and update singletons. Return the changed rows of larger clusters."""
        start = resolutions.times.searchsorted(self._replay_from)
        rows, kinds = resolutions.rows[start:], resolutions.kinds[start:]
        if not len(rows):
            return rows
        # NumPy assigns in order, so a report's last event takes effect.
        times = np.where(kinds == REOPENED, NEVER, resolutions.times[start:])
        self._report_resolution_times.values[rows] = clusters.resolution_times[rows] = times
        self._report_is_fixed.values[rows] = clusters.is_fixed[rows] = kinds == FIXED
        return np.asarray(rows[clusters.sizes[rows] > 1])

    def _aggregate_clusters(self, labels: Array, clusters: Clusters) -> None:
        """Recompute the properties of the clusters with these `labels` from their members."""
        members = np.flatnonzero(np.isin(clusters.labels, labels))
        order, _, offsets = group_by_key(clusters.labels[members])
        members, starts, sizes = members[order], offsets[:-1], np.diff(offsets)
        clusters.sizes[members] = sizes.repeat(sizes)
        for cluster_values, report_values in (
            (clusters.latest_filing_times, self._log.filing_times),
            (clusters.resolution_times, self._report_resolution_times.values),
            (clusters.is_fixed, self._report_is_fixed.values),
        ):
            cluster_values[members] = np.maximum.reduceat(report_values[members], starts).repeat(sizes)


def _merge_labels(labels: Array, rows: Array, targets: Array) -> None:
    """Union the clusters of `rows` and `targets` in place, by vectorized hooking and pointer jumping.

    `labels` maps each row to its cluster's lowest row, before and after. Most calls add one link, for which
    this is much faster than building a graph for SciPy.
    """
    while (labels[rows] != labels[targets]).any():
        row_labels, target_labels = labels[rows], labels[targets]
        np.minimum.at(labels, np.maximum(row_labels, target_labels), np.minimum(row_labels, target_labels))
        while ((parents := labels.take(labels)) != labels).any():
            labels[:] = parents
