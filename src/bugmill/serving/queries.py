"""Turning a key or a user's fields into the report that the models read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from bugmill.common.timestamps import assume_utc
from bugmill.errors import UsageError
from bugmill.models.rows import ReportAtCreation, ReportInput
from bugmill.serving.loaded_deployment import LoadedDeployment
from bugmill.serving.names import NameIndex
from bugmill.serving.public_index import PublicIndex
from bugmill.serving.tasks import ServedTask

_MAX_TEXT_LENGTH = 100_000
"""Longer texts are truncated to this many characters."""
_MAX_QUOTED_KEY_LENGTH = 80
_CREATION_TIME_TOLERANCE = timedelta(days=1)
"""The times in an export may be in any time zone."""


class UnknownReportError(UsageError):
    """The run has no public report with a key. A restricted report and a nonexistent one look the same."""


@dataclass(frozen=True)
class Query:
    """The `report` that the models read, and the `key` and `summary` that the suggestion shows."""

    key: str | None
    summary: str
    report: ReportAtCreation


class QueryResolver:
    """Resolves keys and names against `deployment`. `people` indexes only its public logins."""

    def __init__(self, deployment: LoadedDeployment, public_index: PublicIndex, people: NameIndex) -> None:
        self._deployment = deployment
        self._public_index = public_index
        self._people = people

    def resolve_query(self, report: ReportInput | str) -> Query:
        """Return the query for `report`, a key or a record. A copy of a stored report resolves to that."""
        if isinstance(report, str):
            if stored := self._find_stored_report(report):
                return stored
            key = _sanitize_text(report)[:_MAX_QUOTED_KEY_LENGTH]
            raise UnknownReportError(
                f"The run has no public report {key!r}; check the key, or refresh the run."
            )
        if isinstance(report, Mapping) and "component" in report:
            report = {"components": report["component"], **report}
        given = ReportAtCreation.from_record(report)
        stored = self._find_stored_report(given.key) if given.key else None
        if stored and _is_copy_of(given, stored):
            return stored
        if not given.text.strip():
            raise UsageError("The report has no text; give a summary, a description or both.")
        return self._resolve_new_report(_sanitize_report(given))

    def resolve_people(self, texts: Iterable[str]) -> tuple[set[str], list[str]]:
        """Return the logins that `texts` match, and a note for each name that matches none.

        A text that matches nobody is split at commas. Unmatched names are included in the logins.
        """
        logins, notes = set(), []
        for text in map(_sanitize_text, texts):
            parts = [text] if self._people.find_matches(text) else text.split(",")
            for name in filter(None, map(str.strip, parts)):
                matches = self._people.find_matches(name)
                logins.update(matches or [name])
                if not matches:
                    notes.append(f"The run knows no person {name!r} to leave out.")
        return logins, notes

    def describe_unknown_names(self, report: ReportAtCreation) -> list[str]:
        """Return a note for each name in `report` that is ambiguous or not in the history."""
        names = [
            ("person", report.reporter, self._people),
            ("project", report.project, self._deployment.projects),
            *(("component", name, self._deployment.components) for name in report.components),
        ]
        notes = []
        for kind, name, index in names:
            match_count = len(index.find_matches(name))
            if name and match_count != 1:
                quantity = "more than one" if match_count else "no"
                notes.append(f"The run knows {quantity} {kind} {name!r}, so it counts as new.")
        return notes

    def _resolve_new_report(self, report: ReportAtCreation) -> Query:
        projects = list(self._deployment.projects)
        default_project = projects[0] if len(projects) == 1 else ""
        is_future = report.created_at and assume_utc(report.created_at) > datetime.now(UTC)
        normalized = replace(
            report,
            key="",  # Otherwise the models would treat it as the stored report with that key.
            project=self._deployment.projects.canonicalize_name(report.project) or default_project,
            components=tuple(
                filter(None, map(self._deployment.components.canonicalize_name, report.components))
            ),
            reporter=self._people.canonicalize_name(report.reporter),
            created_at=None if is_future else report.created_at,  # Otherwise all activity would count as old.
        )
        return Query(report.key or None, report.summary, normalized)

    def _find_stored_report(self, text: str) -> Query | None:
        """Return the public report whose current or former key is `text`. Raises if there are several."""
        text = _sanitize_text(text).strip()
        for task in self._deployment.tasks:
            matches = self._match_snapshot_keys(task, text)
            if len(matches) > 1:
                raise UsageError(f"Several reports have the key {text!r}; choose {' or '.join(matches)}.")
            for snapshot_key, source in matches.items():
                if current := self._public_index.find_report(source, snapshot_key, {}):
                    return Query(current.key, current.summary, task.get_report(snapshot_key))
        return None

    def _match_snapshot_keys(self, task: ServedTask, text: str) -> dict[str, str]:
        """Return the keys in the history of `task`, with their sources, of the public reports `text`."""
        matches = {}
        for source in task.sources:
            for key in (text, text.upper().removeprefix("#")):
                if report := self._public_index.find_report(source, key, {}):
                    # A snapshot prefixes the source to a key that several sources have.
                    for snapshot_key in (report.key, f"{source}:{report.key}"):
                        if task.source_by_key.get(snapshot_key) == source:
                            matches[snapshot_key] = source
        return matches


def _is_copy_of(given: ReportAtCreation, stored: Query) -> bool:
    """Return whether the summaries or creation times agree. Equal keys may be only a table's row numbers."""
    stored_summaries = {stored.summary.casefold(), stored.report.summary.casefold()} - {""}
    if given.summary.strip().casefold() in stored_summaries:
        return True
    if given.created_at is None or stored.report.created_at is None:
        return False
    return abs(given.created_at - stored.report.created_at) < _CREATION_TIME_TOLERANCE


def _sanitize_report(report: ReportAtCreation) -> ReportAtCreation:
    fields = {name: getattr(report, name) for name in ReportAtCreation.__slots__}
    for name, value in fields.items():
        if isinstance(value, str):
            fields[name] = _sanitize_text(value)
        elif isinstance(value, tuple | list):
            fields[name] = tuple(map(_sanitize_text, value))
    return ReportAtCreation(**fields)


def _sanitize_text(text: str) -> str:
    """Truncate `text` and replace its lone surrogates, which undecodable command-line arguments contain."""
    return text[:_MAX_TEXT_LENGTH].encode(errors="replace").decode()
