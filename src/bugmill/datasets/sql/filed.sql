-- Every report as it was filed, without its texts. `warehouse_row` numbers all reports from 1 in filing order.
-- Times are microseconds since the epoch, and 9223372036854775807 is `NEVER`.

CREATE TABLE final_reports AS
SELECT (row_number() OVER (ORDER BY created NULLS LAST, source, length(id), id))::INTEGER AS warehouse_row,
       * EXCLUDE (summary, description)
FROM normalized_reports;

CREATE TABLE changes AS
SELECT warehouse_row, position, changed, author, field, old_value, new_value
FROM normalized_changes JOIN final_reports USING (source, id)
WHERE field IS NOT NULL;

-- The edits of a set-valued field from `cutoff` on. Each member's next edit says whether it was present, so an
-- inconsistent history (a value that was renamed without an entry) affects no other member.
CREATE MACRO member_edits_since(field_name, cutoff) AS TABLE
WITH edits AS (
    SELECT warehouse_row, position, unnest([old_value, new_value]) AS member, unnest([true, false]) AS was_present
    FROM changes
    WHERE field = field_name AND changed >= cutoff
), next_edits AS (
    SELECT warehouse_row, member, arg_min(was_present, 2 * position + (NOT was_present)::INTEGER) AS was_present
    FROM edits
    WHERE member IS NOT NULL
    GROUP BY ALL
), replacements AS (
    -- Edits that each replace one member keep the set's size. So a set of one, as in Bugzilla, had only the
    -- member that the first edit replaced, whatever its later members are called now.
    SELECT warehouse_row, arg_min(old_value, position) AS first_replaced
    FROM changes
    WHERE field = field_name AND changed >= cutoff
    GROUP BY warehouse_row
    HAVING bool_and(old_value IS NOT NULL AND new_value IS NOT NULL)
)
SELECT warehouse_row, list(member) AS edited, coalesce(list(member) FILTER (was_present), []) AS present,
       any_value(first_replaced) AS first_replaced
FROM next_edits LEFT JOIN replacements USING (warehouse_row)
GROUP BY warehouse_row;

-- The other arguments are the columns of `member_edits_since`.
CREATE MACRO roll_back_members(members, edited, present, first_replaced) AS list_sort(
    CASE WHEN edited IS NULL THEN members
         WHEN len(members) = 1 AND first_replaced IS NOT NULL THEN [first_replaced]
         ELSE list_concat(list_filter(members, lambda member: NOT list_contains(edited, member)), present) END
);

-- Each edited field's value before its first edit, or '' if it was empty. A required field takes the earliest
-- value on record.
CREATE VIEW initial_values AS
SELECT warehouse_row, field,
       coalesce(old_value, CASE WHEN field IN ('description', 'priority', 'severity') THEN '' END, new_value) AS value
FROM changes
SEMI JOIN (
    SELECT warehouse_row, min(position) AS position, field
    FROM changes
    WHERE field IN ('summary', 'description', 'priority', 'severity', 'type', 'reporter', 'project')
    GROUP BY warehouse_row, field
) USING (warehouse_row, position, field);

CREATE TABLE filed_reports AS
WITH initial AS (
    SELECT warehouse_row,
           any_value(value) FILTER (field = 'project') AS project,
           any_value(value) FILTER (field = 'type') AS type,
           any_value(value) FILTER (field = 'priority') AS priority,
           any_value(value) FILTER (field = 'severity') AS severity,
           any_value(value) FILTER (field = 'reporter') AS reporter
    FROM initial_values
    WHERE field NOT IN ('summary', 'description')
    GROUP BY warehouse_row
)
SELECT warehouse_row, source, id, key, created, restricted, vanished, has_history,
       final_reports.project AS final_project,
       coalesce(initial.project, final_reports.project) AS project,
       coalesce(initial.type, final_reports.type) AS type,
       nullif(coalesce(initial.priority, final_reports.priority), '') AS priority,
       nullif(coalesce(initial.severity, final_reports.severity), '') AS severity,
       coalesce(initial.reporter, final_reports.reporter) AS reporter,
       roll_back_members(
           components, component_edits.edited, component_edits.present, component_edits.first_replaced
       ) AS components,
       roll_back_members(
           versions, version_edits.edited, version_edits.present, version_edits.first_replaced
       ) AS versions
FROM final_reports
LEFT JOIN initial USING (warehouse_row)
LEFT JOIN member_edits_since('component', -9223372036854775807) component_edits USING (warehouse_row)
LEFT JOIN member_edits_since('version', -9223372036854775807) version_edits USING (warehouse_row);

-- Edits of the fields that are not rolled back. They count only as activity.
CREATE VIEW other_changes AS
SELECT warehouse_row, changed, author
FROM normalized_changes JOIN final_reports USING (source, id)
WHERE field IS NULL;
