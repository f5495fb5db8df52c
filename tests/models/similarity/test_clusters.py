"""`ClusterCursor` against brute force, for any order of queries and of new events."""

from hypothesis import given, settings
from hypothesis import strategies as st

from bugmill.common.timestamps import NEVER
from bugmill.index import EventBatch, EventLog
from bugmill.models.similarity.clusters import ClusterCursor
from bugmill.models.similarity.events import FIXED, LINK_STREAM, REOPENED, RESOLUTION_STREAM, RESOLVED

ROW_COUNT = 6
ROW, TIME = st.integers(0, ROW_COUNT - 1), st.integers(1, 9)
LINK = st.tuples(st.just(LINK_STREAM), TIME, ROW, ROW)
RESOLUTION = st.tuples(st.just(RESOLUTION_STREAM), TIME, ROW, st.sampled_from([REOPENED, RESOLVED, FIXED]))


def compute_expected_clusters(events, query_time):
    """Return each row's members, latest filing time, resolution time and whether it is fixed."""
    members = [{row} for row in range(ROW_COUNT)]
    resolution_times, is_fixed = [NEVER] * ROW_COUNT, [False] * ROW_COUNT
    for stream, time, row, argument in sorted(events, key=lambda event: event[1]):
        if time >= query_time:
            break
        if stream == LINK_STREAM:
            union = members[row] | members[argument]
            members = [union if cluster <= union else cluster for cluster in members]
        else:
            resolution_times[row], is_fixed[row] = NEVER if argument == REOPENED else time, argument == FIXED
    return [
        (
            sorted(rows),
            max(rows),
            max(resolution_times[row] for row in rows),
            any(is_fixed[row] for row in rows),
        )
        for rows in members
    ]


@settings(max_examples=100)
@given(st.lists(st.tuples(st.lists(LINK | RESOLUTION, max_size=4), TIME), min_size=3, max_size=8))
def test_clusters_reflect_exactly_the_events_before_the_query(steps):
    log, events = EventLog([LINK_STREAM, RESOLUTION_STREAM]), []
    cursor = ClusterCursor(log)
    log.append_reports(list("abcdef"), range(ROW_COUNT))
    for new_events, query_time in steps:
        for stream, time, row, argument in new_events:
            details = {"targets" if stream == LINK_STREAM else "kinds": argument}
            log.append_events(stream, EventBatch([time], [row], **details))
            cursor.replay_from(time)
        events += new_events
        clusters, expected = (
            cursor.get_clusters(log.as_of(query_time)),
            compute_expected_clusters(events, query_time),
        )
        members = map(clusters.get_members, range(ROW_COUNT))
        properties = clusters.latest_filing_times, clusters.resolution_times, clusters.is_fixed
        assert list(zip(members, *properties, strict=True)) == expected
        assert list(zip(clusters.labels, clusters.sizes, strict=True)) == [
            (rows[0], len(rows)) for rows, *_ in expected
        ]
