-- The copied tables with one name for each value, with effective resolutions, and without times in the future.

-- A time in the future is a mistake. It becomes the latest plausible time, so that it moves no model's clock.
SET VARIABLE latest_time = (
    SELECT max(time) FROM (SELECT unnest([created, updated, resolved]) AS time FROM raw_reports)
    WHERE time <= getvariable('future_from')
);
CREATE MACRO clamp_time(time) AS if(time > getvariable('future_from'), getvariable('latest_time'), time);

-- A map from a source, project, field and name to the current name. Most warehouses have few entries or none.
CREATE MACRO rename_key(source, project, field, name) AS
    concat_ws(chr(31), source, if(field IN ('component', 'version'), coalesce(project, ''), ''), field, name);
SET VARIABLE current_names = (
    SELECT map(coalesce(list(rename_key(source, project, field, name)), []), coalesce(list(new_name), [])) FROM renames
);
SET VARIABLE old_names = (SELECT coalesce(list(DISTINCT name), []) FROM renames);
CREATE MACRO current_name(source, project, field, name) AS CASE
    WHEN list_contains(getvariable('old_names'), name)
        THEN coalesce(getvariable('current_names')[rename_key(source, project, field, name)], name)
    ELSE name
END;

CREATE VIEW renamed_reports AS
SELECT * REPLACE (
    current_name(source, project, 'type', type) AS type,
    current_name(source, project, 'status', status) AS status,
    current_name(source, project, 'resolution', resolution) AS resolution,
    current_name(source, project, 'priority', priority) AS priority,
    list_transform(components, lambda member: current_name(source, project, 'component', member)) AS components,
    list_transform(versions, lambda member: current_name(source, project, 'version', member)) AS versions,
    clamp_time(updated) AS updated,
    clamp_time(resolved) AS resolved
)
FROM raw_reports;

CREATE VIEW stored_reports AS
SELECT * EXCLUDE (status) REPLACE (effective_resolution(resolution, status) AS resolution) FROM renamed_reports;

CREATE VIEW renamed_changes AS
SELECT source, id, position, clamp_time(changed) AS changed, author, field,
       current_name(source, project, field, old_value) AS old_value,
       current_name(source, project, field, new_value) AS new_value
FROM raw_changes JOIN (SELECT source, id, project FROM raw_reports) USING (source, id);

-- The edits of the effective resolution. The values after an edit are those before the next, or the current ones.
CREATE TABLE resolution_changes AS
WITH edits AS (
    SELECT source, id, changed, max(position) AS position,
           arg_max_null(author, (field = 'resolution', position)) AS author,
           arg_min([old_value], position) FILTER (field = 'resolution') AS old_resolution,
           arg_max([new_value], position) FILTER (field = 'resolution') AS new_resolution,
           arg_min([old_value], position) FILTER (field = 'status') AS old_status
    FROM renamed_changes
    WHERE field IN ('resolution', 'status')
    GROUP BY source, id, changed
), states AS (
    -- Each value is wrapped in a list, to tell an empty field from no edit.
    SELECT source, id, position, changed, author, new_resolution,
           coalesce(first(old_resolution IGNORE NULLS) OVER later, [resolution])[1] AS resolution_before,
           coalesce(first(old_status IGNORE NULLS) OVER later, [status])[1] AS status_before,
           coalesce(new_resolution, [resolution_before])[1] AS resolution_after,
           coalesce(first(old_status IGNORE NULLS) OVER strictly_later, [status])[1] AS status_after
    FROM edits JOIN (SELECT source, id, resolution, status FROM renamed_reports) USING (source, id)
    WINDOW later AS (PARTITION BY source, id ORDER BY position ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING),
           strictly_later AS (PARTITION BY source, id ORDER BY position ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
), effective_edits AS (
    SELECT source, id, position, changed, author,
           effective_resolution(resolution_before, status_before) AS old_value,
           effective_resolution(resolution_after, status_after) AS new_value,
           new_resolution IS NULL AND is_fix(old_value) AND is_fix(new_value) AS confirms_fix
    FROM states
    WHERE new_resolution IS NOT NULL OR old_value IS DISTINCT FROM new_value
)
-- A transition between two statuses that mean a fix, such as Done to Verified, keeps the author of the fix.
SELECT source, id, position, changed,
       coalesce(last(if(confirms_fix, NULL, [author]) IGNORE NULLS) OVER earlier, [author])[1] AS author,
       'resolution' AS field, old_value, new_value
FROM effective_edits
WINDOW earlier AS (PARTITION BY source, id ORDER BY position ROWS UNBOUNDED PRECEDING);

-- An edit whose field is NULL counts only as activity.
CREATE VIEW stored_changes AS
SELECT * REPLACE (if(field IN ('resolution', 'status'), NULL, field) AS field) FROM renamed_changes
UNION ALL
FROM resolution_changes;

CREATE VIEW stored_comments AS SELECT * REPLACE (clamp_time(created) AS created) FROM raw_comments;
