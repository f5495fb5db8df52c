-- The graph of duplicate links. A report in scope is the node `report_index`. Any other endpoint, even one that
-- the warehouse lacks, gets a higher node number, because two duplicates of it are duplicates of each other.

-- The report that each present or former key denotes. A present key has precedence.
CREATE TABLE key_owners AS
SELECT source, key, arg_min(warehouse_row, 2 * warehouse_row::BIGINT + (is_former::BIGINT << 40)) AS warehouse_row
FROM (
    SELECT source, key, warehouse_row, false AS is_former FROM final_reports
    UNION ALL
    SELECT source, unnest(former_keys), warehouse_row, true FROM final_reports
    UNION ALL
    SELECT source, old_value, warehouse_row, true
    FROM changes JOIN final_reports USING (warehouse_row) WHERE field = 'key'
)
GROUP BY source, key;

-- Bugzilla, except Mozilla's fork, keeps no history of links. Its notice in the comments dates each link, which
-- lasts until the next notice or until the report is reopened.
CREATE TABLE notice_links AS
WITH notices AS (
    SELECT warehouse_row, target, marked,
           lead(marked) OVER (PARTITION BY warehouse_row ORDER BY marked, target) AS replaced
    FROM raw_duplicate_notices JOIN final_reports USING (source, id)
    WHERE target <> ''
)
SELECT warehouse_row, target, marked,
       least(replaced, min(changed) FILTER (is_duplicate(old_value) AND changed > marked)) AS ended
FROM notices JOIN (FROM changes WHERE field = 'resolution') USING (warehouse_row)
GROUP BY warehouse_row, target, marked, replaced
HAVING bool_or(is_duplicate(new_value) AND changed <= marked);

-- A row for each present link (`changed` is null), and for each addition or removal of a link.
CREATE TABLE link_targets AS
WITH mentions AS (
    SELECT warehouse_row, source, target_id, target_key, outward, NULL::BIGINT AS changed, NULL::BOOLEAN AS added
    FROM raw_links JOIN final_reports USING (source, id)
    UNION ALL
    SELECT warehouse_row, source, NULL, unnest([old_value, new_value]), NULL, changed, unnest([false, true])
    FROM changes JOIN final_reports USING (warehouse_row)
    WHERE field = 'link'
    UNION ALL
    SELECT warehouse_row, source, target, target, NULL, marked, true
    FROM notice_links JOIN final_reports USING (warehouse_row)
    UNION ALL
    SELECT warehouse_row, source, target, target, NULL, ended, false
    FROM notice_links JOIN final_reports USING (warehouse_row)
    WHERE ended IS NOT NULL
)
SELECT mentions.warehouse_row, coalesce(by_id.warehouse_row, by_key.warehouse_row) AS target_row,
       outward, changed, added,
       CASE WHEN target_row IS NULL THEN mentions.source || ' ' || coalesce(target_key, target_id) END AS missing_target
FROM mentions
LEFT JOIN final_reports by_id ON by_id.source = mentions.source AND by_id.id = target_id
LEFT JOIN key_owners by_key ON by_key.source = mentions.source AND by_key.key = target_key
WHERE coalesce(target_id, target_key) IS NOT NULL;

-- Targets that the warehouse lacks get row numbers from -1 down.
CREATE TABLE link_events AS
WITH numbered AS (
    SELECT warehouse_row, coalesce(target_row, -dense_rank() OVER (ORDER BY missing_target)) AS target_row,
           outward, changed, added
    FROM link_targets
)
SELECT least(warehouse_row, target_row) AS low_row, greatest(warehouse_row, target_row) AS high_row, changed, added,
       CASE WHEN NOT outward THEN target_row ELSE warehouse_row END AS duplicate_row
FROM numbered
WHERE warehouse_row <> target_row;

-- When a link became known, if its history does not say: when the duplicate was resolved, else last changed. A
-- link may point backwards, and then the other report's resolution may come later still.
CREATE TABLE link_time_estimates AS
WITH endpoints AS (
    -- A duplicate that was reopened keeps the time when it was last resolved as one.
    SELECT warehouse_row, updated, resolved_at, if(is_duplicate(resolution), resolved_at, last_marked) AS duplicate_at
    FROM final_outcomes
    LEFT JOIN (
        SELECT warehouse_row, max(changed) AS last_marked
        FROM changes
        WHERE field = 'resolution' AND is_duplicate(new_value)
        GROUP BY warehouse_row
    ) USING (warehouse_row)
), estimates AS (
    SELECT low_row, high_row, changed IS NULL AS is_present, CASE
        WHEN duplicate.duplicate_at IS NOT NULL THEN duplicate.duplicate_at
        WHEN original.duplicate_at IS NOT NULL THEN greatest(original.duplicate_at, duplicate.resolved_at)
        WHEN duplicate.warehouse_row IS NULL THEN coalesce(original.updated, original.resolved_at)
        ELSE coalesce(duplicate.resolved_at, duplicate.updated)
    END AS estimate
    FROM link_events
    LEFT JOIN endpoints duplicate ON duplicate.warehouse_row = duplicate_row
    LEFT JOIN endpoints original ON original.warehouse_row = low_row + high_row - duplicate_row
)
SELECT low_row, high_row, bool_or(is_present) AS exists_now,
       if(exists_now, min(estimate) FILTER (is_present), min(estimate)) AS estimated_time
FROM estimates
GROUP BY low_row, high_row;

CREATE TABLE nodes AS
SELECT warehouse_row, report_index AS node FROM scope
UNION ALL
SELECT warehouse_row, (SELECT count(*) FROM scope) + row_number() OVER (ORDER BY warehouse_row) - 1
FROM (SELECT DISTINCT unnest([low_row, high_row]) AS warehouse_row FROM link_events)
ANTI JOIN scope USING (warehouse_row);

-- The links that existed at `cutoff`, as pairs of nodes.
CREATE MACRO links_at(cutoff) AS TABLE
WITH history AS (
    SELECT low_row, high_row,
           max(changed) FILTER (added AND changed < cutoff) AS added_at,
           min(changed) FILTER (added AND changed >= cutoff) AS next_added,
           min(changed) FILTER (NOT added AND changed >= cutoff) AS next_removed
    FROM link_events
    WHERE changed IS NOT NULL
    GROUP BY low_row, high_row
), existing_links AS (
    SELECT low_row, high_row, coalesce(added_at, estimated_time) AS linked_at
    FROM link_time_estimates LEFT JOIN history USING (low_row, high_row)
    WHERE CASE
        WHEN next_added IS NULL AND next_removed IS NULL THEN exists_now
        -- Both reports record the edit, at slightly different times, so a cut-off may fall between the two.
        ELSE coalesce(next_removed <= coalesce(next_added, next_removed), false)
    END
)
SELECT least(low_node.node, high_node.node)::INTEGER AS earlier,
       greatest(low_node.node, high_node.node)::INTEGER AS later,
       CASE WHEN linked_at IS NULL THEN 9223372036854775807
            ELSE greatest(linked_at, low_report.created, high_report.created) END AS known_at
FROM existing_links
JOIN nodes low_node ON low_node.warehouse_row = low_row
JOIN nodes high_node ON high_node.warehouse_row = high_row
LEFT JOIN final_reports low_report ON low_report.warehouse_row = low_row
LEFT JOIN final_reports high_report ON high_report.warehouse_row = high_row;
