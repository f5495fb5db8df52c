"""The reports and people that may be shown.

The index is read from the warehouse, so a report leaves it as soon as a harvest or import finds it
restricted, hidden or deleted, whatever the models and their snapshots contain.
"""

from collections.abc import Mapping
from urllib.parse import quote

import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from bugmill.common.timestamps import from_microseconds
from bugmill.deployment.manifest import ALL_SOURCES
from bugmill.serving.suggestions import PastReport

# A snapshot appends the id to a key that several reports of one source have.
_PUBLIC_REPORTS_QUERY = """
    SELECT key, coalesce(summary, '') AS summary, status, resolution, epoch_us(created_at) AS created_at_us,
        list_transform(
            if(count(*) OVER (PARTITION BY source, key) > 1, list_append(keys, key || '#' || id), keys),
            lambda known_key: source || ':' || known_key
        ) AS qualified_keys
    FROM reports JOIN (SELECT source, id, list(key) AS keys FROM report_keys GROUP BY ALL) USING (source, id)
    QUALIFY NOT restricted AND vanished_at IS NULL"""
# Jira's changelog holds account ids where its reports hold logins.
_PUBLIC_PEOPLE_QUERY = """
    WITH public_reports AS (
        SELECT source, id AS report_id, reporter, assignee FROM reports
        WHERE NOT restricted AND vanished_at IS NULL
    ), public_changes AS (
        FROM changes SEMI JOIN public_reports USING (source, report_id)
    ), public_logins AS (
        SELECT source, unnest([reporter, assignee]) AS login FROM public_reports
        UNION SELECT source, author FROM comments SEMI JOIN public_reports USING (source, report_id)
            WHERE NOT private
        UNION SELECT source, author FROM public_changes
        UNION SELECT source, unnest([old_value, new_value]) FROM public_changes
            WHERE field IN ('assignee', 'reporter')
    ), accounts AS (
        SELECT source, login, display_name FROM public_logins LEFT JOIN people USING (source, login)
        UNION ALL
        SELECT source, login, display_name FROM people
        SEMI JOIN (SELECT source, login AS account_id FROM public_logins) USING (source, account_id)
    )
    SELECT login, min(nullif(display_name, login)) FROM accounts WHERE login IS NOT NULL
    GROUP BY login ORDER BY login"""
_PUBLIC_COMPONENTS_QUERY = """
    WITH public_reports AS (
        SELECT source, id AS report_id, components FROM reports WHERE NOT restricted AND vanished_at IS NULL
    )
    SELECT unnest(components) FROM public_reports
    UNION SELECT old_value FROM changes SEMI JOIN public_reports USING (source, report_id)
        WHERE field = 'component' AND old_value IS NOT NULL"""


class PublicIndex:
    """The public reports and people in one state of the warehouse that `connection` reads.

    A person is public if they appear on a public report, in its changelog or in its public comments.
    """

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._display_names: dict[str, str | None] = {}
        for login, display_name in connection.sql(_PUBLIC_PEOPLE_QUERY).fetchall():
            self._display_names[login.casefold()] = display_name or self.get_display_name(login)
        self._components = {name for (name,) in connection.sql(_PUBLIC_COMPONENTS_QUERY).fetchall()}
        reports = connection.sql(_PUBLIC_REPORTS_QUERY).to_arrow_table().combine_chunks()
        qualified_keys = pc.list_flatten(reports["qualified_keys"]).to_pylist()
        rows = pc.list_parent_indices(reports["qualified_keys"]).to_pylist()
        self._row_by_key: dict[str, int] = dict(zip(qualified_keys, rows, strict=True))
        self._columns = reports.drop_columns("qualified_keys").columns

    def has_person(self, login: str) -> bool:
        return login.casefold() in self._display_names

    def has_component(self, name: str) -> bool:
        """Return whether a public report is or was in the component `name`."""
        return name in self._components

    def get_display_name(self, login: str) -> str | None:
        return self._display_names.get(login.casefold())

    def find_report(self, source: str, key: str, links: Mapping[str, str]) -> PastReport | None:
        """Return the public report of `source` with the current or former `key`, or None.

        `key` may have the prefix `SOURCE:`, as in a snapshot, and then keeps it. `links` has URL templates.
        """
        prefix = f"{source}:"
        row = self._row_by_key.get(prefix + key.removeprefix(prefix))
        if row is None:
            return None
        values = (column[row].as_py() for column in self._columns)
        current_key, summary, status, resolution, created_at_us = values
        template = links.get(source) or links.get(ALL_SOURCES)
        return PastReport(
            key=key if key.startswith(prefix) else current_key,
            summary=summary,
            url=template.replace("{key}", quote(current_key, safe="")) if template else None,
            status=status,
            resolution=resolution,
            created_at=None if created_at_us is None else from_microseconds(created_at_us),
        )
