"""Statistics of a warehouse, by project and by developer. They use final values, not those at filing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import duckdb

from bugmill.common.timestamps import NEVER
from bugmill.datasets.people import LoginAppearance, LoginResolver
from bugmill.datasets.scope import match_projects
from bugmill.warehouse import Warehouse
from bugmill.warehouse.vocabulary import Vocabulary, read_vocabulary
from bugmill.warehouse.vocabulary.summary import SCOPE_QUERY, NameMapping, summarize_vocabulary

_PROJECT_STATISTICS_QUERY = f"""{SCOPE_QUERY},
    resolutions AS (
        SELECT source, report_id AS id, max(changed_at) AS changed_at
        FROM changes WHERE field = 'resolution' AND new_value IS NOT NULL GROUP BY ALL
    )
    SELECT source, project,
           min(created_at)::DATE AS first_filed, max(created_at)::DATE AS last_filed,
           (SELECT count(DISTINCT name) FROM (
               SELECT unnest(components) AS name FROM scope other
               WHERE other.source = scope.source AND other.project IS NOT DISTINCT FROM scope.project
           )) AS components,
           count(*) AS issues,
           count(created_at) / (last_filed - first_filed + 1) AS issues_per_day,
           count(*) FILTER (is_duplicate(outcome)) AS duplicates,
           duplicates / issues AS duplicate_share,
           median((epoch(coalesce(changed_at, resolved_at, updated_at)) - epoch(created_at)) / 86400)
               FILTER (outcome IS NOT NULL) AS median_days_to_resolve,
           count(updated_at) FILTER (outcome IS NOT NULL AND coalesce(changed_at, resolved_at) IS NULL)
               AS resolved_by_last_change
    FROM (SELECT *, effective_resolution(resolution, status) AS outcome FROM scope) scope
    LEFT JOIN resolutions USING (source, id)
    GROUP BY source, project
    ORDER BY source, project"""
_FIX_COUNTS_QUERY = f"""{SCOPE_QUERY}
    SELECT source, project, assignee, count(*) FROM scope
    WHERE assignee IS NOT NULL AND is_fix(effective_resolution(resolution, status))
    GROUP BY ALL ORDER BY assignee"""


@dataclass(frozen=True)
class ProjectStats:
    """A row of Table I in Xie et al., and each developer's fixes, in descending order.

    `resolved_by_last_change` counts the reports that give no time of resolution; the time of their last
    change is used, which overstates the median.
    """

    source: str
    project: str | None
    first_filed: date | None
    last_filed: date | None
    components: int
    issues: int
    issues_per_day: float | None
    duplicates: int
    duplicate_share: float
    median_days_to_resolve: float | None
    resolved_by_last_change: int
    fixes_per_developer: dict[str, int]


class StatsResult(list[ProjectStats]):
    """A list with a row for each project. `mapping` says how the names in those projects are classified."""

    def __init__(self, projects: Iterable[ProjectStats], mapping: list[NameMapping]) -> None:
        super().__init__(projects)
        self.mapping = mapping


def compute_statistics(warehouse: Path, project_names: Sequence[str]) -> StatsResult:
    """Return the statistics of the projects with `project_names`, or of all if that is empty."""
    with Warehouse(warehouse).open_reader() as connection:
        rows = connection.execute("SELECT DISTINCT project FROM reports WHERE project IS NOT NULL").fetchall()
        projects = match_projects(project_names, [name for (name,) in rows])
        vocabulary = read_vocabulary(connection)
        vocabulary.define_macros(connection)
        fix_counts = _count_fixes(connection, vocabulary, projects)
        cursor = connection.execute(_PROJECT_STATISTICS_QUERY, {"projects": projects})
        column_names = [column[0] for column in cursor.description]
        statistics = []
        for row in cursor.fetchall():
            values = dict(zip(column_names, row, strict=True))
            developer_counts = fix_counts[values["source"], values["project"]]
            statistics.append(
                ProjectStats(**values, fixes_per_developer=dict(developer_counts.most_common()))
            )
        return StatsResult(statistics, summarize_vocabulary(connection, vocabulary, projects))


def _count_fixes(
    connection: duckdb.DuckDBPyConnection, vocabulary: Vocabulary, projects: list[str]
) -> dict[tuple[str, str | None], Counter[str]]:
    """Return each person's fix count, by source and project. Bots are excluded."""
    fixes = connection.execute(_FIX_COUNTS_QUERY, {"projects": projects}).fetchall()
    people = connection.execute("SELECT source, login, account_id FROM people").fetchall()
    assignees = {(source, login) for source, _, login, _ in fixes}
    logins = sorted({(source, login) for source, login, _ in people} | assignees)
    accounts = [(source, login, account_id) for source, login, account_id in people if account_id]
    appearances = [LoginAppearance(source, login, time=0) for source, login in logins]
    names = dict(zip(logins, LoginResolver(accounts, {}).resolve_names(appearances, NEVER), strict=True))
    bot_classifier = vocabulary.create_bot_classifier()
    fix_counts: dict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)
    for source, project, login, count in fixes:
        if not bot_classifier.is_bot(names[source, login]):
            fix_counts[source, project][names[source, login]] += count
    return fix_counts
