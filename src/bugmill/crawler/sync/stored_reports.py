"""An in-memory index of the reports that the warehouse holds for one source."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple


class StoredReport(NamedTuple):
    key: str
    project: str | None
    updated_at: datetime | None
    fetched_at: datetime | None
    """None unless a harvest fetched the report with all its comments and history."""
    is_vanished: bool = False
    lacks_comment_properties: bool = False
    """It has a comment that is private only because its visibility is unknown."""


class StoredReportIndex:
    """Stored reports by id. The fetcher updates it as it buffers reports, ahead of their commit."""

    def __init__(self, reports: Iterable[tuple[str, StoredReport]] = ()) -> None:
        self._reports: dict[str, StoredReport] = {}
        self._visible_ids_by_project: dict[str | None, set[str]] = defaultdict(set)
        for report_id, report in reports:
            self.put(report_id, report)

    def get(self, report_id: str) -> StoredReport | None:
        return self._reports.get(report_id)

    def put(self, report_id: str, report: StoredReport) -> None:
        if previous := self._reports.get(report_id):
            self._visible_ids_by_project[previous.project].discard(report_id)
        self._reports[report_id] = report
        if not report.is_vanished:
            self._visible_ids_by_project[report.project].add(report_id)

    def get_projects(self) -> set[str]:
        """Return the projects that have a report which has not vanished."""
        return {project for project, ids in self._visible_ids_by_project.items() if project and ids}

    def get_visible_ids(self, project: str | None) -> set[str]:
        """Return the ids of the reports that have not vanished, in `project` or, for None, in all."""
        if project:
            return set(self._visible_ids_by_project[project])
        return set().union(*self._visible_ids_by_project.values())
