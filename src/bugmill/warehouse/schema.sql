-- Warehouse format 2. There are no key indexes: they would have to fit in memory, and the single writer
-- keeps (source, id) unique itself. Empty text fields are NULL. Long texts are marked uncompressed,
-- because DuckDB otherwise spends long finding that its fast methods do not shrink them.

CREATE TABLE meta (name VARCHAR NOT NULL, value VARCHAR NOT NULL);

CREATE TABLE reports (
    source VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    key VARCHAR NOT NULL,
    project VARCHAR,
    type VARCHAR,
    summary VARCHAR,
    description VARCHAR USING COMPRESSION uncompressed,
    status VARCHAR,
    resolution VARCHAR,
    priority VARCHAR,
    severity VARCHAR,
    components VARCHAR[] NOT NULL,
    versions VARCHAR[] NOT NULL,
    reporter VARCHAR,
    assignee VARCHAR,
    created_at TIMESTAMPTZ,
    updated_at TIMESTAMPTZ,
    resolved_at TIMESTAMPTZ,
    restricted BOOLEAN NOT NULL,
    has_comments BOOLEAN NOT NULL,  -- all of its comments are stored, even if there are none
    has_history BOOLEAN NOT NULL,   -- likewise its changes
    vanished_at TIMESTAMPTZ,        -- when a harvest found it deleted or hidden
    former_keys VARCHAR[] NOT NULL  -- other keys that its copies have
);

CREATE TABLE comments (
    source VARCHAR NOT NULL,
    report_id VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    author VARCHAR,
    created_at TIMESTAMPTZ,
    body VARCHAR NOT NULL USING COMPRESSION uncompressed,
    private BOOLEAN NOT NULL,
    visibility_known BOOLEAN NOT NULL  -- false if no copy's format can mark the comment as private
);

CREATE TABLE changes (
    source VARCHAR NOT NULL,
    report_id VARCHAR NOT NULL,
    position INTEGER NOT NULL,  -- order within the report, oldest first
    changed_at TIMESTAMPTZ NOT NULL,
    author VARCHAR,
    field VARCHAR NOT NULL,
    old_value VARCHAR,
    new_value VARCHAR
);

-- A link as its report shows it, so most appear twice. At least one of the targets is set.
CREATE TABLE links (
    source VARCHAR NOT NULL,
    report_id VARCHAR NOT NULL,
    type VARCHAR NOT NULL,
    outward BOOLEAN NOT NULL,
    target_id VARCHAR,
    target_key VARCHAR
);

CREATE TABLE people (
    source VARCHAR NOT NULL,
    login VARCHAR NOT NULL,
    account_id VARCHAR,
    display_name VARCHAR,
    is_bot BOOLEAN NOT NULL  -- the tracker says that the account belongs to a program
);

-- Every display name that any copy gives to a login. `people` holds only one of them.
CREATE TABLE display_names (source VARCHAR NOT NULL, login VARCHAR NOT NULL, name VARCHAR NOT NULL);

-- Names of field values with their tracker ids, as `records.Term` describes them. A missing `project`, `id` or
-- `category` is ''. `seen_at` is the latest update time of a report that shows the name.
CREATE TABLE terms (
    source VARCHAR NOT NULL,
    project VARCHAR NOT NULL,
    field VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    category VARCHAR NOT NULL,
    from_history BOOLEAN NOT NULL,
    seen_at TIMESTAMPTZ
);

-- The classes that the user assigned with `bugmill classify`. `name` is case-folded.
CREATE TABLE overrides (field VARCHAR NOT NULL, name VARCHAR NOT NULL, class VARCHAR NOT NULL);

-- Every distinct copy of every report, as received. The tables above are derived from these.
CREATE TABLE payloads (
    source VARCHAR NOT NULL,
    report_id VARCHAR NOT NULL,
    digest BLOB NOT NULL,
    format VARCHAR NOT NULL,
    options VARCHAR NOT NULL,
    fetched_at TIMESTAMPTZ,
    body BLOB NOT NULL USING COMPRESSION uncompressed  -- Zstandard
);

CREATE TABLE cursors (source VARCHAR NOT NULL, scope VARCHAR NOT NULL, state VARCHAR NOT NULL);

-- Each key that a report has or had, so that keys from before a move still resolve.
CREATE VIEW report_keys AS
SELECT source, id, key FROM reports
UNION
SELECT source, id, unnest(former_keys) FROM reports
UNION
SELECT source, report_id, old_value FROM changes WHERE field = 'key' AND old_value IS NOT NULL;
