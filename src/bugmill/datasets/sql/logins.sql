-- Every login that the reports in scope mention, in order of first appearance.

CREATE VIEW visible_comments AS
SELECT warehouse_row, author, normalized_comments.created
FROM normalized_comments JOIN final_reports USING (source, id)
WHERE NOT private OR getvariable('include_restricted');

WITH assignments AS (
    FROM changes WHERE field = 'assignee'
), appearances AS (
    SELECT warehouse_row, reporter AS login, created AS appeared_at FROM filed_reports
    UNION ALL SELECT warehouse_row, author, changed FROM changes
    UNION ALL SELECT warehouse_row, author, changed FROM other_changes
    UNION ALL SELECT warehouse_row, author, created FROM visible_comments
    UNION ALL SELECT warehouse_row, new_value, changed FROM assignments
    -- The first assignee dates from filing; a later one that the history spells in two ways, from the edit before.
    UNION ALL
    SELECT warehouse_row, old_value, coalesce(lag(changed) OVER (PARTITION BY warehouse_row ORDER BY position), created)
    FROM assignments JOIN final_reports USING (warehouse_row)
    UNION ALL
    SELECT warehouse_row, assignee,
           CASE WHEN has_history THEN coalesce(changed, created) ELSE coalesce(resolved, updated) END
    FROM final_reports
    LEFT JOIN (SELECT warehouse_row, max(changed) AS changed FROM assignments GROUP BY warehouse_row) USING (warehouse_row)
)
SELECT source, login, coalesce(min(appeared_at), 9223372036854775807) AS first_appeared_at
FROM appearances JOIN final_reports USING (warehouse_row) SEMI JOIN scope USING (warehouse_row)
WHERE login IS NOT NULL
GROUP BY source, login
ORDER BY first_appeared_at, source, login;
