-- Each report's outcome just before `cutoff`: edits from then on are rolled back.

CREATE OR REPLACE MACRO outcomes_at(cutoff) AS TABLE
WITH boundaries AS (
    SELECT warehouse_row, field,
           max(position) FILTER (changed < cutoff) AS previous_position,
           min(position) FILTER (changed >= cutoff) AS next_position
    FROM changes
    WHERE field IN ('resolution', 'assignee', 'component')
    GROUP BY warehouse_row, field
), previous_edits AS (
    SELECT changes.* FROM changes
    SEMI JOIN boundaries ON boundaries.warehouse_row = changes.warehouse_row AND previous_position = position
), next_edits AS (
    SELECT changes.* FROM changes
    SEMI JOIN boundaries ON boundaries.warehouse_row = changes.warehouse_row AND next_position = position
), states AS (
    SELECT warehouse_row, source, created, resolved, updated,
           CASE WHEN next_resolution.field IS NULL THEN resolution ELSE next_resolution.old_value END AS resolution,
           CASE WHEN next_assignee.field IS NULL THEN assignee ELSE next_assignee.old_value END AS assignee,
           roll_back_members(components, edited, present, first_replaced) AS components
    FROM final_reports
    LEFT JOIN (FROM next_edits WHERE field = 'resolution') next_resolution USING (warehouse_row)
    LEFT JOIN (FROM next_edits WHERE field = 'assignee') next_assignee USING (warehouse_row)
    LEFT JOIN member_edits_since('component', cutoff) USING (warehouse_row)
)
SELECT warehouse_row, source, created, updated, resolution,
       CASE getvariable('label')
           WHEN 'assignee' THEN assignee
           WHEN 'resolver' THEN resolution_edit.author
           WHEN 'component' THEN CASE WHEN len(components) = 1 THEN components[1] END
       END AS label,
       CASE WHEN resolution IS NOT NULL THEN coalesce(resolution_edit.changed, resolved, updated) END AS resolved_at,
       -- greatest() skips nulls, and an outcome without a time must stay without one.
       CASE WHEN resolved_at IS NOT NULL THEN greatest(resolved_at, label_edit.changed, created) END AS known_at
FROM states
LEFT JOIN (FROM previous_edits WHERE field = 'resolution' AND new_value IS NOT NULL) resolution_edit
    USING (warehouse_row)
LEFT JOIN (FROM previous_edits WHERE field = getvariable('label')) label_edit USING (warehouse_row);

CREATE TABLE final_outcomes AS FROM outcomes_at(9223372036854775807);

-- The outcomes of reports.parquet: each report's at the first cut-off by which it had one, else its final one.
CREATE TABLE first_known_outcomes AS FROM final_outcomes LIMIT 0;
