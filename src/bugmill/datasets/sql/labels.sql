-- The outcome in `outcome_table` of each report in scope. A report without one has nulls.

SELECT lower(resolution) AS resolution,
       CASE WHEN getvariable('label') = 'component' THEN label ELSE person END AS label,
       coalesce(is_placeholder AND getvariable('label') <> 'component', false) AS is_placeholder,
       coalesce(known_at, 9223372036854775807) AS known_at
FROM scope
LEFT JOIN query_table(getvariable('outcome_table')) outcomes USING (warehouse_row)
LEFT JOIN people ON people.source = outcomes.source AND login = label
ORDER BY report_index;
