-- The texts as filed, without the phrases that reveal a duplicate label.

CREATE MACRO remove_label_leakage(text) AS CASE
    WHEN regexp_matches(text, '[dD][uU][pP]') THEN regexp_replace(text, getvariable('label_leakage_pattern'), '', 'g')
    ELSE coalesce(text, '')
END;

CREATE VIEW texts AS
SELECT report_index, warehouse_row,
       remove_label_leakage(coalesce(initial_summary.value, normalized_reports.summary)) AS summary,
       remove_label_leakage(coalesce(initial_description.value, normalized_reports.description)) AS description
FROM normalized_reports
JOIN (SELECT report_index, warehouse_row, source, id FROM scope JOIN final_reports USING (warehouse_row))
    USING (source, id)
LEFT JOIN (FROM initial_values WHERE field = 'summary') initial_summary USING (warehouse_row)
LEFT JOIN (FROM initial_values WHERE field = 'description') initial_description USING (warehouse_row);
