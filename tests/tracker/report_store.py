"""The reports of a mock tracker, the operations that change them, and a search index that can lag."""

import itertools
import threading
from datetime import UTC, datetime, timedelta
from functools import wraps
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from bugmill.records import Change, Comment
from tests.tracker.search import EPOCH, Index, make_in_term

DEFAULT_AUTHOR = "dev01"
SET_FIELDS = {"components": "component", "versions": "version"}
FIELDS_WITHOUT_HISTORY = {"comments", "changes", "links", "people", "restricted", "created_at", "resolved_at"}


def synchronized(method):
    @wraps(method)
    def call_with_lock(self, *args, **options):
        with self.lock:
            return method(self, *args, **options)

    return call_with_lock


def list_changed_values(before, after, fields):
    """Yield the (field, old value, new value) history rows of an edit to `fields`."""
    for name in fields:
        old, new = getattr(before, name), getattr(after, name)
        if name in SET_FIELDS:
            yield from ((SET_FIELDS[name], member, None) for member in old if member not in new)
            yield from ((SET_FIELDS[name], None, member) for member in new if member not in old)
        elif old != new and name not in FIELDS_WITHOUT_HISTORY:
            yield name, old or None, new or None


class ReportStore:
    def __init__(self, reports, make_dialect, settings):
        self.settings, self.lock = settings, threading.RLock()
        self.reports, self.aliases, self.projects, self.people = {}, {}, {}, {}
        self.logins = {}
        self.deleted_ids = set()
        self.revealed_ids = set()
        self.lagging_reports = {}
        self.index, self.clock_skew = None, timedelta()
        self.id_counter = itertools.count(900_000_001)
        self.dialect = make_dialect(self)
        for report in reports:
            self.store_report(report)

    @property
    def zone(self):
        return ZoneInfo(self.settings.zone)

    @property
    @synchronized
    def ids(self):
        return list(self.reports)

    def get_current_time(self):
        return datetime.now(UTC) + self.clock_skew

    def advance_clock(self, seconds):
        self.clock_skew += timedelta(seconds=seconds)

    def resolve_id(self, id_or_key):
        return self.aliases.get(str(id_or_key), str(id_or_key))

    def get(self, id_or_key):
        return self.reports[self.resolve_id(id_or_key)]

    def store_report(self, report):
        known_id = self.aliases.get(report.id) or self.aliases.get(report.key)
        report_id = str(int(report.id)) if report.id.isdecimal() else known_id or str(next(self.id_counter))
        created = report.created_at or report.updated_at or EPOCH + timedelta(days=12_000)
        complete_report = replace(
            report,
            id=report_id,
            created_at=created,
            updated_at=report.updated_at or report.resolved_at or created,
            restricted=bool(report.restricted),
            partial=frozenset(),
            **{name: getattr(report, name) or "" for name in ("summary", "description", "resolution")},
            **{name: getattr(report, name) or () for name in ("comments", "changes", "links", *SET_FIELDS)},
        )
        stored = self.reports[report_id] = self.dialect.normalize_report(complete_report)
        self.aliases.update(
            {name: report_id for name in (report.id, report.key, stored.key) if name and name != report_id}
        )
        self.projects.setdefault(stored.project, 10_000 + len(self.projects))
        for person in report.people:
            login = self.dialect.normalize_login(person.login)
            self.people[login] = person
            if person.account_id:
                self.logins[person.account_id] = login
        self.deleted_ids.discard(report_id)
        return stored

    def reindex_report(self, report_id, before):
        """Make searches match `before` instead of the current report until the index lag has passed."""
        if self.settings.index_lag_seconds:
            _, indexed = self.lagging_reports.get(report_id, (None, before))
            caught_up_at = self.get_current_time() + timedelta(seconds=self.settings.index_lag_seconds)
            self.lagging_reports[report_id] = (
                caught_up_at,
                None if self.settings.lag_hides_reports else indexed,
            )
        self.index = None

    @synchronized
    def add(self, report, *, touch=True):
        before = self.reports.get(self.resolve_id(report.id))
        stored = self.store_report(replace(report, updated_at=self.get_current_time()) if touch else report)
        self.reindex_report(stored.id, before)
        return stored

    @synchronized
    def edit(self, id_or_key, *, at=None, author=DEFAULT_AUTHOR, **fields):
        before = self.get(id_or_key)
        after = self.store_report(
            replace(before, updated_at=at or max(self.get_current_time(), before.updated_at), **fields)
        )
        changes = [
            Change(after.updated_at, author, *row) for row in list_changed_values(before, after, fields)
        ]
        after = replace(after, changes=(*after.changes, *changes))
        if after.resolution != before.resolution and "resolved_at" not in fields:
            after = replace(after, resolved_at=after.updated_at if after.resolution else None)
        if before.restricted and not after.restricted:
            self.revealed_ids.add(before.id)
        self.reindex_report(before.id, before)
        return self.store_report(after)

    @synchronized
    def add_comment(self, id_or_key, body, *, private=False, author=DEFAULT_AUTHOR, at=None):
        report = self.get(id_or_key)
        at = at or max(self.get_current_time(), report.updated_at)
        comment = Comment(str(next(self.id_counter)), author, at, body, private)
        self.edit(id_or_key, at=at, comments=(*report.comments, comment))
        return comment

    @synchronized
    def move(self, id_or_key, project, *, at=None):
        return self.edit(id_or_key, at=at, **self.dialect.get_fields_after_move(project))

    def hide_report(self, id_or_key):
        return self.edit(id_or_key, restricted=True)

    @synchronized
    def delete(self, id_or_key):
        report = self.reports.pop(self.resolve_id(id_or_key))
        self.deleted_ids.add(report.id)
        self.reindex_report(report.id, report)

    def get_visible_report(self, id_or_key, authenticated):
        report = self.reports.get(self.resolve_id(id_or_key))
        return report if report and (authenticated or not report.restricted) else None

    def get_current_reports(self, rows, authenticated):
        """Return the current versions of `rows`, which a lagging index may have matched."""
        if not self.lagging_reports:
            return rows
        return [report for row in rows if (report := self.get_visible_report(row.id, authenticated))]

    def search(self, terms, order, authenticated):
        now = self.get_current_time()
        for report_id in [
            report_id for report_id, (caught_up_at, _) in self.lagging_reports.items() if caught_up_at <= now
        ]:
            del self.lagging_reports[report_id]
            self.index = None
        if self.index is None or self.index.zone != self.zone:
            indexed = self.reports | {
                report_id: report for report_id, (_, report) in self.lagging_reports.items()
            }
            self.index = Index(
                {report_id: report for report_id, report in indexed.items() if report}, self.zone
            )
        return self.index.find_reports(
            terms if authenticated else [*terms, make_in_term("restricted", [False])], order
        )
