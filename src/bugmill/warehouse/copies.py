"""Restrictions between the copies of one report under its tracker's source and under the default source.

A table names no tracker, so without `source` it is stored beside the harvested report and never merged.
"""

from duckdb import DuckDBPyConnection

from bugmill.formats.sources import DEFAULT_SOURCE
from bugmill.warehouse.merge import MAX_CREATION_TIME_DIFFERENCE

_HAS_BOTH_SOURCES_QUERY = f"SELECT count(DISTINCT source = '{DEFAULT_SOURCE}') = 2 FROM reports"
# Two trackers can use one key, so the summaries or creation times must agree. Without times, APP-1 suffices.
_COPIES_QUERY = f"""
    SELECT imported.id AS imported_id, tracked.source AS tracker_source, tracked.id AS tracker_id,
        imported.restricted <> tracked.restricted AS has_conflict
    FROM reports AS imported JOIN reports AS tracked ON upper(imported.key) = upper(tracked.key)
    WHERE imported.source = '{DEFAULT_SOURCE}' AND tracked.source <> '{DEFAULT_SOURCE}' AND (
        imported.summary = tracked.summary OR coalesce(
            abs(epoch(imported.created_at) - epoch(tracked.created_at))
                <= {MAX_CREATION_TIME_DIFFERENCE.total_seconds()},
            contains(tracked.key, '-')
        )
    )"""
_RESTRICT_REPORTS_QUERY = f"""
    WITH conflicts AS (FROM ({_COPIES_QUERY}) WHERE has_conflict)
    UPDATE reports SET restricted = true
    FROM (
        SELECT '{DEFAULT_SOURCE}' AS source, imported_id AS id FROM conflicts
        UNION SELECT tracker_source, tracker_id FROM conflicts
    ) AS copies
    WHERE reports.source = copies.source AND reports.id = copies.id AND NOT restricted"""
_RESTRICT_COMMENTS_QUERY = f"""
    UPDATE comments SET private = true
    WHERE source = '{DEFAULT_SOURCE}' AND NOT visibility_known AND NOT private AND report_id IN (
        SELECT imported_id FROM ({_COPIES_QUERY})
        SEMI JOIN (SELECT source AS tracker_source, report_id AS tracker_id FROM comments WHERE private)
            USING (tracker_source, tracker_id)
    )"""


def propagate_restrictions(connection: DuckDBPyConnection) -> None:
    """Restrict both copies of a report if either is restricted.

    If the tracker's copy has a private comment, the other's comments of unknown visibility become private.
    A propagated restriction is cleared by `reparse`, once neither copy is restricted by its own versions.
    """
    if connection.execute(_HAS_BOTH_SOURCES_QUERY).fetchall()[0][0]:
        connection.execute(_RESTRICT_REPORTS_QUERY)
        connection.execute(_RESTRICT_COMMENTS_QUERY)
