"""Counts over a run's public reports, by the warehouse's classification of outcomes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bugmill.deployment.manifest import ProjectStatistics
from bugmill.warehouse import Warehouse
from bugmill.warehouse.vocabulary import Vocabulary, read_vocabulary
from bugmill.warehouse.vocabulary.summary import NameMapping, describe_unrecognized

_SCOPE_QUERY = """
    WITH scope AS (
        SELECT source, project, has_history, effective_resolution(resolution, status) AS outcome,
            if(created_at <= now() + INTERVAL 1 DAY, created_at, NULL) AS valid_created_at
        FROM reports
        WHERE NOT restricted AND vanished_at IS NULL
            AND ($1::VARCHAR[] = [] OR lower(project) IN $1::VARCHAR[])
    )"""
_PROJECTS_QUERY = f"""{_SCOPE_QUERY}
    SELECT source, project, count(*) AS report_count,
        min(valid_created_at)::DATE, max(valid_created_at)::DATE,
        count(*) FILTER (is_fix(outcome)), count(*) FILTER (is_duplicate(outcome)),
        count(*) FILTER (has_history)
    FROM scope GROUP BY ALL ORDER BY source, report_count DESC, project"""
_OUTCOMES_QUERY = f"""{_SCOPE_QUERY}
    SELECT lower(outcome), min(outcome), count(*) FROM scope WHERE outcome IS NOT NULL GROUP BY ALL"""


def summarize_projects(warehouse_path: Path, projects: Sequence[str] | None) -> list[ProjectStatistics]:
    """Return the counts of each of `projects`, or of all. Dates in the future are ignored."""
    rows, _ = _query_scope(warehouse_path, _PROJECTS_QUERY, projects)
    return [ProjectStatistics(*row) for row in rows]


def describe_unrecognized_resolutions(warehouse_path: Path, projects: Sequence[str] | None) -> str | None:
    """Return a warning that names the frequent unrecognized resolutions, or None if there is none.

    It reads the warehouse, because such resolutions can be the reason why there is no triage snapshot.
    """
    rows, vocabulary = _query_scope(warehouse_path, _OUTCOMES_QUERY, projects)
    mappings = [
        NameMapping("resolution", name, *classification, count)
        for lower_name, name, count in rows
        if (classification := vocabulary.classifications.get(("resolution", lower_name)))
    ]
    return describe_unrecognized(mappings)


def _query_scope(
    warehouse_path: Path, query: str, projects: Sequence[str] | None
) -> tuple[list[tuple[Any, ...]], Vocabulary]:
    with Warehouse(warehouse_path).open_reader() as connection:
        vocabulary = read_vocabulary(connection)
        vocabulary.define_macros(connection)
        lower_projects = [project.lower() for project in projects or ()]
        return connection.execute(query, [lower_projects]).fetchall(), vocabulary


def read_source_formats(warehouse_path: Path) -> list[tuple[str, str]]:
    """Return the distinct pairs of a source and a payload format in the warehouse."""
    with Warehouse(warehouse_path).open_reader() as connection:
        return connection.execute("SELECT DISTINCT source, format FROM payloads ORDER BY ALL").fetchall()


def read_sources(warehouse_path: Path) -> list[str]:
    with Warehouse(warehouse_path).open_reader() as connection:
        rows = connection.execute("SELECT DISTINCT source FROM reports").fetchall()
    return [source for (source,) in rows]
