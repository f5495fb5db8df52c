-- The links that were known before `cutoff`. If that is `NEVER`, links without a time count too.

FROM links_at(getvariable('cutoff'))
WHERE known_at < getvariable('cutoff') OR getvariable('cutoff') = 9223372036854775807
ORDER BY earlier, later;
