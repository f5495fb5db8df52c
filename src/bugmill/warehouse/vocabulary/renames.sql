-- Pairs of a name and a newer name of the same value. `project` is '' unless the field's values belong to a project.

WITH newest_names AS (
    SELECT source, project, field, id, arg_max(name, (coalesce(seen_at, '-infinity'), name)) AS new_name
    FROM terms
    WHERE NOT from_history AND id <> '' AND field <> 'link'
    GROUP BY ALL
), by_id AS (
    -- A name that two ids share is a rename only if both ids now have the same new name.
    SELECT source, project, field, name, min(new_name) AS new_name
    FROM terms JOIN newest_names USING (source, project, field, id)
    GROUP BY source, project, field, name
    HAVING min(new_name) = max(new_name)
), current_values AS (
    SELECT source, id, project, has_history,
           unnest(['project', 'type', 'status', 'resolution', 'priority', 'severity', 'assignee', 'component', 'version']) AS field,
           unnest([
               project, type, status, resolution, priority, severity, assignee,
               if(len(components) = 1, components[1], NULL), if(len(versions) = 1, versions[1], NULL)
           ]) AS value
    FROM reports
    SEMI JOIN (SELECT source, report_id AS id FROM changes) USING (source, id)
), successive_values AS (
    -- Without ids, a rename shows as a gap: an edit sets one name, and the next edit or the report has another.
    SELECT source, if(field IN ('component', 'version'), coalesce(project, ''), '') AS project, field,
           new_value AS name,
           lead(old_value, 1, value) OVER (PARTITION BY source, id, field ORDER BY position) AS new_name
    FROM (SELECT report_id AS id, * FROM changes) JOIN current_values USING (source, id, field)
    WHERE has_history
    QUALIFY field NOT IN ('component', 'version')
        OR bool_and(old_value IS NOT NULL AND new_value IS NOT NULL) OVER (PARTITION BY source, id, field)
), live_reports AS NOT MATERIALIZED (
    -- A vanished report is never fetched again, so its names are stale.
    SELECT *, id AS report_id FROM reports WHERE vanished_at IS NULL
), names_in_use AS (
    SELECT source, '' AS project,
           unnest(['project', 'type', 'status', 'resolution', 'priority', 'severity', 'assignee', 'assignee']) AS field,
           unnest([project, type, status, resolution, priority, severity, assignee, reporter]) AS name
    FROM live_reports
    UNION ALL SELECT source, coalesce(project, ''), 'component', unnest(components) FROM live_reports
    UNION ALL SELECT source, coalesce(project, ''), 'version', unnest(versions) FROM live_reports
    UNION ALL SELECT source, '', 'assignee', author FROM comments SEMI JOIN live_reports USING (source, report_id)
    UNION ALL SELECT source, '', 'assignee', author FROM changes SEMI JOIN live_reports USING (source, report_id)
    UNION ALL SELECT source, project, field, name FROM by_id
), by_gap AS (
    -- A gap after a name that is still in use is a missing history entry, not a rename.
    FROM (SELECT DISTINCT * FROM successive_values WHERE name <> new_name)
    ANTI JOIN names_in_use USING (source, project, field, name)
)
SELECT *, true AS is_final FROM by_id WHERE name <> new_name
UNION ALL
SELECT *, false FROM by_gap;
