-- The rows of reports.parquet.

INSERT INTO first_known_outcomes FROM final_outcomes ANTI JOIN first_known_outcomes USING (warehouse_row);

CREATE TABLE snapshot_outcomes AS
SELECT warehouse_row, resolution, known_at, CASE
    WHEN NOT is_fix(resolution) THEN NULL
    WHEN getvariable('label') = 'component' THEN label
    WHEN NOT is_placeholder THEN person
END AS fixer
FROM first_known_outcomes SEMI JOIN scope USING (warehouse_row)
LEFT JOIN people ON people.source = first_known_outcomes.source AND login = label;

CREATE TABLE snapshot_reports AS
SELECT warehouse_row, snapshot_keys.key, project, type,
       CASE WHEN getvariable('label') = 'component' THEN [] ELSE components END AS components,
       versions, priority, severity, person AS reporter, created AS created_at,
       filed_reports.source, has_history AS rolled_back, resolution, fixer, known_at
FROM snapshot_keys
JOIN filed_reports USING (warehouse_row)
JOIN snapshot_outcomes USING (warehouse_row)
LEFT JOIN people ON people.source = filed_reports.source AND login = reporter;

DROP TABLE filed_reports;

SELECT * FROM texts JOIN snapshot_reports USING (warehouse_row) ORDER BY report_index;
