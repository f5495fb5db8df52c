-- The rows of activity.parquet.

-- A report that was reassigned or reopened had an earlier fix, which a model of that time could see.
CREATE TABLE first_fixes AS
WITH edits AS (
    SELECT warehouse_row, field, changed, arg_min_null(old_value, position) AS old_value
    FROM changes WHERE field IN ('resolution', 'assignee') AND changed IS NOT NULL GROUP BY ALL
), resolution_events AS (
    SELECT warehouse_row, changed AS event_time, author
    FROM changes WHERE field = 'resolution' AND new_value IS NOT NULL
    UNION ALL
    SELECT warehouse_row, coalesce(resolved, updated), NULL
    FROM final_reports SEMI JOIN edits USING (warehouse_row)
    ANTI JOIN (FROM edits WHERE field = 'resolution') USING (warehouse_row)
), events AS (
    FROM resolution_events
    UNION ALL
    SELECT warehouse_row, changed, NULL
    FROM edits
    JOIN (
        SELECT warehouse_row, min(event_time) AS first_resolved FROM resolution_events GROUP BY warehouse_row
    ) USING (warehouse_row)
    WHERE field = 'assignee' AND changed > first_resolved
), states AS (
    SELECT events.warehouse_row, source, greatest(event_time, created) AS event_time,
           if(next_resolution.warehouse_row IS NULL, resolution, next_resolution.old_value) AS resolution,
           CASE getvariable('label')
               WHEN 'assignee' THEN if(next_assignee.warehouse_row IS NULL, assignee, next_assignee.old_value)
               WHEN 'resolver' THEN author
           END AS login
    FROM (FROM events WHERE event_time IS NOT NULL) events
    JOIN final_reports ON final_reports.warehouse_row = events.warehouse_row
    ASOF LEFT JOIN (FROM edits WHERE field = 'resolution') next_resolution
        ON next_resolution.warehouse_row = events.warehouse_row AND event_time < next_resolution.changed
    ASOF LEFT JOIN (FROM edits WHERE field = 'assignee') next_assignee
        ON next_assignee.warehouse_row = events.warehouse_row AND event_time < next_assignee.changed
)
SELECT warehouse_row, arg_min(person, (event_time, person)) AS person, min(event_time) AS event_time
FROM states JOIN people USING (source, login)
WHERE NOT is_placeholder AND is_fix(resolution)
GROUP BY warehouse_row;

WITH login_events AS (
    SELECT warehouse_row, author AS login, 'commented' AS action, created AS event_time FROM visible_comments
    UNION ALL SELECT warehouse_row, new_value, 'assigned', changed FROM changes WHERE field = 'assignee'
    UNION ALL
    SELECT warehouse_row, author, CASE WHEN sets_resolution THEN 'resolved' ELSE 'edited' END, changed
    FROM (
        SELECT warehouse_row, author, changed, bool_or(sets_resolution) AS sets_resolution
        FROM (
            SELECT warehouse_row, author, changed, field = 'resolution' AND new_value IS NOT NULL AS sets_resolution
            FROM changes
            UNION ALL SELECT warehouse_row, author, changed, false FROM other_changes
        )
        GROUP BY warehouse_row, author, changed
    )
), person_events AS (
    -- Copied and migrated comments keep their old dates, which would expose them to a model ranking their report.
    SELECT warehouse_row, person, action, greatest(event_time, created) AS event_time
    FROM login_events JOIN final_reports USING (warehouse_row) JOIN people USING (source, login)
    WHERE NOT is_placeholder AND login_events.event_time IS NOT NULL
    UNION ALL SELECT warehouse_row, reporter, 'filed', created_at FROM snapshot_reports
    UNION ALL
    SELECT warehouse_row, fixer, 'fixed', known_at FROM snapshot_reports WHERE getvariable('label') <> 'component'
    UNION ALL
    SELECT warehouse_row, person, 'fixed first', event_time
    FROM first_fixes JOIN snapshot_reports USING (warehouse_row)
    WHERE fixer IS NULL OR event_time < known_at
)
SELECT report_index, person, action, event_time AS "at"
FROM person_events JOIN scope USING (warehouse_row)
WHERE person IS NOT NULL AND event_time IS NOT NULL
ORDER BY event_time, report_index, action, person;
