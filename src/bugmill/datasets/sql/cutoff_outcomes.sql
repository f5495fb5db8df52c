-- The outcomes that were known before `cutoff`.

CREATE OR REPLACE TABLE cutoff_outcomes AS
FROM outcomes_at(getvariable('cutoff')) WHERE known_at < getvariable('cutoff');

INSERT INTO first_known_outcomes FROM cutoff_outcomes ANTI JOIN first_known_outcomes USING (warehouse_row);
