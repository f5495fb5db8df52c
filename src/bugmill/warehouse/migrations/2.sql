-- Format 1 to format 2. The dropped tables are derived from the payloads again in the same transaction.

DROP TABLE comments;
DROP TABLE people;

CREATE TABLE comments (
    source VARCHAR NOT NULL,
    report_id VARCHAR NOT NULL,
    id VARCHAR NOT NULL,
    author VARCHAR,
    created_at TIMESTAMPTZ,
    body VARCHAR NOT NULL USING COMPRESSION uncompressed,
    private BOOLEAN NOT NULL,
    visibility_known BOOLEAN NOT NULL
);

CREATE TABLE people (
    source VARCHAR NOT NULL,
    login VARCHAR NOT NULL,
    account_id VARCHAR,
    display_name VARCHAR,
    is_bot BOOLEAN NOT NULL
);

CREATE TABLE display_names (source VARCHAR NOT NULL, login VARCHAR NOT NULL, name VARCHAR NOT NULL);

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

CREATE TABLE overrides (field VARCHAR NOT NULL, name VARCHAR NOT NULL, class VARCHAR NOT NULL);
