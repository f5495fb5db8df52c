-- The reports in a recipe's scope, which `report_index` numbers from 0 in filing order. The result counts the
-- others by `DropReason`.

CREATE MACRO is_selected_project(project) AS
    len(getvariable('projects')) = 0 OR coalesce(list_contains(getvariable('projects'), project), false);

CREATE VIEW scope_candidates AS
SELECT *, CASE
    WHEN NOT is_selected_project(project) THEN 'other_project'
    WHEN restricted AND NOT getvariable('include_restricted') THEN 'restricted'
    WHEN vanished AND NOT getvariable('include_restricted') THEN 'vanished'
    WHEN created > getvariable('future_from') THEN 'filed_in_future'
    WHEN created < getvariable('filed_from') OR created >= getvariable('filed_before') THEN 'outside_dates'
    WHEN NOT (list_has_any(getvariable('kinds'), ['all', report_kind(type, severity)]) OR is_listed('types', type))
        THEN 'other_type'
END AS drop_reason
FROM filed_reports
WHERE is_selected_project(project) OR is_selected_project(final_project);

CREATE TABLE scope AS
SELECT (row_number() OVER (ORDER BY warehouse_row) - 1)::INTEGER AS report_index, warehouse_row
FROM scope_candidates
WHERE drop_reason IS NULL;

CREATE TABLE colliding_keys AS
SELECT key, count(*) > count(DISTINCT source) AS collides_within_source
FROM filed_reports SEMI JOIN scope USING (warehouse_row)
GROUP BY key
HAVING count(*) > 1;

CREATE TABLE snapshot_keys AS
SELECT report_index, warehouse_row, CASE
    WHEN collides_within_source THEN source || ':' || key || '#' || id
    WHEN NOT collides_within_source THEN source || ':' || key
    ELSE key
END AS key
FROM scope JOIN filed_reports USING (warehouse_row) LEFT JOIN colliding_keys USING (key);

SELECT drop_reason, count(*) FROM scope_candidates WHERE drop_reason IS NOT NULL GROUP BY drop_reason;
