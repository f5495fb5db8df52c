"""The classification of a warehouse's names with report counts, as `stats` and `classify` print it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from bugmill.warehouse.vocabulary import classes
from bugmill.warehouse.vocabulary.links import LinkClassifier, read_link_names
from bugmill.warehouse.vocabulary.mapping import Vocabulary

_MIN_FREQUENT_FRACTION = 0.01
"""An unrecognized resolution is reported if at least this fraction of resolved reports has it."""
_MAX_NAMED_RESOLUTIONS = 5

SCOPE_QUERY = """
    WITH scope AS (
        FROM reports WHERE vanished_at IS NULL AND (len($projects) = 0 OR list_contains($projects, project))
    )"""
_VALUE_COUNTS_QUERY = f"""{SCOPE_QUERY}
    SELECT field, lower(name), min(name), count(*) FROM (
        SELECT 'type' AS field, type AS name FROM scope
        UNION ALL
        SELECT if(effective_resolution(resolution, status) = resolution, 'resolution', 'status'),
               coalesce(effective_resolution(resolution, status), status)
        FROM scope
    ) WHERE name IS NOT NULL GROUP BY ALL"""
_LINK_COUNTS_QUERY = f"""{SCOPE_QUERY}
    SELECT source, links.type, count(DISTINCT report_id)
    FROM links SEMI JOIN (SELECT source, id AS report_id FROM scope) USING (source, report_id) GROUP BY ALL"""
_LOGIN_COUNTS_QUERY = f"""{SCOPE_QUERY}
    SELECT login, count(DISTINCT (source, id)) FROM (
        SELECT source, id, unnest([reporter, assignee]) AS login FROM scope
        UNION ALL SELECT source, report_id, author FROM comments
        UNION ALL SELECT source, report_id, author FROM changes
    ) SEMI JOIN scope USING (source, id) WHERE login IS NOT NULL GROUP BY ALL"""
_FIELD_ORDER = ("type", "resolution", "status", "link", "login")


@dataclass(frozen=True)
class NameMapping:
    """What one name means, on what `evidence`, and in how many `reports`.

    `field` is `type`, `resolution`, `status`, `link` or `login`. A report counts under its status only where
    its resolution does not decide. Logins are listed only if they are bots or have an override.
    """

    field: str
    name: str
    meaning: str
    evidence: str
    reports: int


def summarize_vocabulary(
    connection: DuckDBPyConnection, vocabulary: Vocabulary, projects: Sequence[str] = ()
) -> list[NameMapping]:
    """List the names in use in `projects` (default: all), by field and then by frequency."""
    vocabulary.define_macros(connection)
    parameters = {"projects": list(projects)}
    mappings = [
        NameMapping(field, name, *vocabulary.classifications[field, lower_name], count)
        for field, lower_name, name, count in connection.execute(_VALUE_COUNTS_QUERY, parameters).fetchall()
    ]
    mappings += _summarize_links(connection, vocabulary, parameters)
    bots = vocabulary.create_bot_classifier()
    for login, count in connection.execute(_LOGIN_COUNTS_QUERY, parameters).fetchall():
        if (classification := bots.classify_login(login)).evidence != "default":
            mappings.append(NameMapping("login", login, *classification, count))
    return sorted(mappings, key=lambda row: (_FIELD_ORDER.index(row.field), -row.reports, row.name))


def describe_unrecognized(mappings: Sequence[NameMapping]) -> str | None:
    """Return a sentence that names the frequent unrecognized resolutions, or None if there is none."""
    resolutions = [row for row in mappings if row.field == "resolution"]
    min_count = _MIN_FREQUENT_FRACTION * sum(row.reports for row in resolutions)
    frequent = [
        row for row in resolutions if row.meaning == classes.UNRECOGNIZED and row.reports >= min_count
    ]
    if not frequent:
        return None
    frequent.sort(key=lambda row: (-row.reports, row.name))
    names = ", ".join(f"{row.name} ({row.reports:,})" for row in frequent[:_MAX_NAMED_RESOLUTIONS])
    return (
        f"These resolutions are not recognized, and count as not fixed: {names}. "
        "If one is a fix, run `bugmill classify -w WAREHOUSE --fixed NAME`."
    )


def _summarize_links(
    connection: DuckDBPyConnection, vocabulary: Vocabulary, parameters: dict[str, list[str]]
) -> Iterator[NameMapping]:
    """The table `links` has one type for all duplicate links, so their row lists the tracker's types."""
    link_names = read_link_names(connection)
    classifier = LinkClassifier(link_names, vocabulary.overrides)
    for source, link_type, count in connection.execute(_LINK_COUNTS_QUERY, parameters).fetchall():
        tracker_types = [link_type]
        if classifier.is_duplicate_type(source, link_type):
            source_types = sorted({entry.link_type for entry in link_names if entry.source == source})
            tracker_types = [name for name in source_types if classifier.is_duplicate_type(source, name)]
        classifications = [classifier.classify_type(source, name) for name in tracker_types or [link_type]]
        evidence = ", ".join(sorted({classification.evidence for classification in classifications}))
        yield NameMapping(
            "link", ", ".join(tracker_types) or link_type, classifications[0].meaning, evidence, count
        )
