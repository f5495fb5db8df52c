-- The classification as SQL macros. The variables hold lower-case names; `Vocabulary.define_macros` sets them.

CREATE OR REPLACE TEMP MACRO is_listed(names, name) AS coalesce(list_contains(getvariable(names), lower(name)), false);

CREATE OR REPLACE TEMP MACRO is_fix(resolution) AS is_listed('fixed_resolutions', resolution);

CREATE OR REPLACE TEMP MACRO is_duplicate(resolution) AS is_listed('duplicate_resolutions', resolution);

-- A final status stands in for a missing resolution. Jira Cloud can set the resolution Done on entering any final
-- status, so one that denies a fix, such as Cancelled, also replaces a resolution that claims one.
CREATE OR REPLACE TEMP MACRO effective_resolution(resolution, status) AS CASE
    WHEN resolution IS NULL AND is_listed('final_statuses', status) THEN status
    WHEN is_listed('unfixed_statuses', status) AND is_fix(resolution) THEN status
    ELSE resolution
END;

-- 'bug', 'enhancement', or NULL for another type.
-- Bugzilla, except Mozilla's fork, has no type and marks feature requests by severity.
CREATE OR REPLACE TEMP MACRO report_kind(type, severity) AS CASE
    WHEN coalesce(type, '--') <> '--' AND NOT is_listed('bug_types', type) THEN NULL
    WHEN lower(severity) = 'enhancement' THEN 'enhancement'
    ELSE 'bug'
END;
