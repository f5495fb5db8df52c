"""Features of a report's status, activity and duplicate cluster at the time of a query."""

import numpy as np

from bugmill.common.arrays import Array, Arrays
from bugmill.common.timestamps import MICROSECONDS_PER_DAY, NEVER
from bugmill.index import EventLog
from bugmill.models.similarity.clusters import Clusters
from bugmill.models.similarity.events import ACTIVITY_STREAM

STATUS_FEATURES = ("open", "fixed", "closed_days", "idle_days", "activity")
CLUSTER_FEATURES = ("cluster_size", "cluster_age", "repeat")

_SECOND = 1_000_000


def compute_status_features(log: EventLog, clusters: Clusters, rows: Array, time: int) -> Arrays:
    """Return the `STATUS_FEATURES` and `CLUSTER_FEATURES` of `rows`. `clusters` are as of `time`."""
    # Activity has a resolution of whole seconds, like many trackers' times. So an edit that the query's
    # filing caused, in the same second, never counts as earlier.
    activity = log.get_latest_events(ACTIVITY_STREAM, rows, time // _SECOND * _SECOND)
    last_activity_times = np.where(
        activity.counts, activity.times // _SECOND * _SECOND, log.filing_times[rows]
    )
    resolution_times = clusters.resolution_times[rows]
    return {
        "open": resolution_times == NEVER,
        "fixed": clusters.is_fixed[rows],
        "closed_days": np.log1p(compute_days_since(resolution_times, time)),
        "idle_days": np.log1p(compute_days_since(last_activity_times, time)),
        "activity": np.log1p(activity.counts),
        "cluster_size": np.log(clusters.sizes[rows]),
        "cluster_age": np.log1p(compute_days_since(clusters.latest_filing_times[rows], time)),
        "repeat": clusters.labels[rows] != rows,
    }


def compute_days_since(earlier_times: Array, time: int) -> Array:
    """Return the days from each of `earlier_times` to `time`, or 0 for one that is not earlier."""
    return np.asarray((time - np.minimum(earlier_times, time)) / MICROSECONDS_PER_DAY)
