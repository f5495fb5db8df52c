"""Storing the names and ids of field values, and marking duplicate links by them."""

from collections.abc import Sequence
from datetime import datetime

from duckdb import DuckDBPyConnection

from bugmill.records import Report, Term
from bugmill.warehouse.batch import Batch, Row
from bugmill.warehouse.vocabulary.links import LinkClassifier, LinkName, read_link_names
from bugmill.warehouse.vocabulary.overrides import read_overrides

_PROJECT_FIELDS = ("component", "version")
_UPDATE_TIMES_QUERY = """
    UPDATE terms SET seen_at = c7 FROM incoming
    WHERE (source, project, field, name, id, category, from_history) = (c0, c1, c2, c3, c4, c5, c6)
        AND c7 > coalesce(seen_at, '-infinity')"""
_AFFECTED_REPORTS_QUERY = """
    SELECT source, report_id FROM links WHERE source = $source AND type = $link_type
    UNION
    SELECT source, report_id FROM changes
    WHERE source = $source AND field = 'Link'
        AND contains(lower(coalesce(old_value, new_value)), lower($name))"""

_TermRow = tuple[str, str, str, str, str, str, bool]
"""A row of the table `terms` without `seen_at`."""


class TermWriter:
    """Writes the table `terms` during one transaction. It reads the stored terms and the overrides only once.

    New terms are inserted immediately. `flush_times` updates `seen_at` of the others.
    """

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        self._overrides, self._link_names = read_overrides(connection), read_link_names(connection)
        self._stored_rows = set(connection.execute("SELECT * EXCLUDE (seen_at) FROM terms").fetchall())
        self._pending_times: dict[_TermRow, datetime] = {}
        self.link_classifier = LinkClassifier(self._link_names, self._overrides)

    def add_terms(self, reports: Sequence[Report]) -> set[tuple[str, str]]:
        """Add the terms of `reports`, and update `link_classifier` with them.

        Return the source and id of each stored report whose links may now be classified differently. Deriving
        those again keeps the tables independent of the order of arrival.
        """
        new_rows: list[Row] = []
        new_link_names: set[LinkName] = set()
        for (source, project, term), time in _collect_terms(reports).items():
            term_id, category = term.id or "", term.category or ""
            row = (source, project, term.field, term.name, term_id, category, term.from_history)
            if row not in self._stored_rows:
                self._stored_rows.add(row)
                new_rows.append((*row, time))
                if term.field == "link":
                    new_link_names.add(LinkName(source, term_id, term.name))
            elif time:
                self._pending_times[row] = max(time, self._pending_times.get(row, time))
        Batch(self._connection, "terms", new_rows).insert()
        return self._add_link_names(new_link_names) if new_link_names else set()

    def flush_times(self) -> None:
        """Store the latest `seen_at` of each term. Call this before the transaction ends."""
        rows = [(*row, time) for row, time in self._pending_times.items()]
        Batch(self._connection, "terms", rows).execute(_UPDATE_TIMES_QUERY)

    def _add_link_names(self, link_names: set[LinkName]) -> set[tuple[str, str]]:
        previous_classifier = self.link_classifier
        self._link_names |= link_names
        self.link_classifier = LinkClassifier(self._link_names, self._overrides)
        affected_ids: set[tuple[str, str]] = set()
        for name in link_names:
            if _classify_link_name(previous_classifier, name) != _classify_link_name(
                self.link_classifier, name
            ):
                affected_ids.update(
                    self._connection.execute(_AFFECTED_REPORTS_QUERY, name._asdict()).fetchall()
                )
        return affected_ids


def _collect_terms(reports: Sequence[Report]) -> dict[tuple[str, str, Term], datetime | None]:
    """Return the latest update time for each source, project and term."""
    latest_times: dict[tuple[str, str, Term], datetime | None] = {}
    undated = [report for report in reports if report.terms and not report.updated_at]
    dated = [report for report in reports if report.terms and report.updated_at]
    for report in [*undated, *sorted(dated, key=lambda report: report.updated_at or 0)]:
        for term in report.terms:
            project = (report.project or "") if term.field in _PROJECT_FIELDS else ""
            latest_times[report.source, project, term] = report.updated_at
    return latest_times


def _classify_link_name(classifier: LinkClassifier, link_name: LinkName) -> tuple[bool, bool]:
    return (
        classifier.is_duplicate_type(link_name.source, link_name.link_type),
        classifier.is_duplicate_sentence(link_name.source, link_name.name),
    )
