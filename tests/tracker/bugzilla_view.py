"""Bugzilla's data model: what it stores of a report, and what it shows to a client."""

import re
from datetime import UTC

from msgspec.structs import replace

from bugmill.records import DUPLICATE, Change, Comment, Link
from tests.tracker.dialect import Dialect, make_stable_id

DEFAULT_LOGIN = "nobody@example.org"
BLOCKS = "blocks"
DUPLICATE_PHRASE = "has been marked as a duplicate of"
FIRST_DESCRIPTION_ID, FIRST_DUPLICATE_COMMENT_ID = 1_000_000_000, 1_100_000_000
LINK_FIELDS = {(BLOCKS, True): "blocks", (BLOCKS, False): "depends_on"}
LINK_FIELDS |= {(DUPLICATE, True): "link", (DUPLICATE, False): "link"}
PLACEHOLDER_VALUES = ("--", "---")
FIELDS_WITHOUT_HISTORY = ("key", "description", "type")


def normalize_constant(field, value):
    if field == "status":
        return value and value.upper().replace(" ", "_")
    if field == "resolution":
        return value and re.sub(r"[^A-Z_]", "", value.upper())
    return value


def get_local_part(login):
    return login and login.partition("@")[0]


def strip_email_domains(report, *, history=True):
    """Return `report` with its logins as anonymous clients see them."""

    def strip_change(change):
        values = ("old", "new") if change.field in ("assignee", "reporter") else ()
        return replace(
            change, **{name: get_local_part(getattr(change, name)) for name in ("author", *values)}
        )

    return replace(
        report,
        reporter=get_local_part(report.reporter),
        assignee=get_local_part(report.assignee),
        comments=tuple(
            replace(comment, author=get_local_part(comment.author)) for comment in report.comments
        ),
        changes=tuple(map(strip_change, report.changes)) if history else report.changes,
    )


def has_private_description(report):
    first = next(iter(report.comments), None)
    return first and first.private and not report.description and first.created_at == report.created_at


def get_link_targets(report, type, outward):
    return [int(link.target_id) for link in report.links if (link.type, link.outward) == (type, outward)]


class BugzillaDataModel(Dialect):
    lists_duplicates = False
    """Whether a bug lists its duplicates and its history records them."""

    def normalize_login(self, login):
        return login if not login or "@" in login else f"{login.replace(' ', '.')}@example.org"

    def to_stored_time(self, timestamp):
        """Return whole seconds of local time. In the hour that DST repeats, that is the later time."""
        return timestamp.astimezone(self.store.zone).replace(microsecond=0, fold=1).astimezone(UTC)

    def normalize_report(self, report):
        return replace(
            report,
            key=report.id,
            project=report.project or "Main",
            type=None,
            status=normalize_constant("status", report.status) or "CONFIRMED",
            resolution=normalize_constant("resolution", report.resolution),
            priority=report.priority or "--",
            severity=report.severity or "normal",
            components=report.components[:1] or ("General",),
            versions=report.versions[:1] or ("unspecified",),
            reporter=self.normalize_login(report.reporter) or DEFAULT_LOGIN,
            assignee=self.normalize_login(report.assignee) or DEFAULT_LOGIN,
            created_at=self.to_stored_time(report.created_at),
            updated_at=self.to_stored_time(report.updated_at),
        )

    def get_fields_after_move(self, project):
        return {"project": project}

    def normalize_link(self, link):
        report_id = str(make_stable_id(self.store.resolve_id(link.target_id or link.target_key)))
        return Link(link.type, link.outward, report_id, report_id)

    def list_all_links(self, report):
        """Return the dependencies and duplicates. A bug can be a duplicate of only one other."""
        links = {}
        for link in map(self.normalize_link, report.links):
            if link.type in (DUPLICATE, BLOCKS):
                links.setdefault(None if link.outward and link.type == DUPLICATE else link, link)
        return links.values()

    def list_links(self, report):
        """Links to hidden bugs are listed, and links to deleted ones are not."""
        return tuple(
            link for link in self.list_all_links(report) if link.target_id not in self.store.deleted_ids
        )

    def list_history(self, report):
        """Yield each change that Bugzilla could record, with the link that it concerns or None."""
        for change in report.changes:
            change = self.normalize_logins(change, changed_at=self.to_stored_time(change.changed_at))
            field, link = change.field, None
            old, new = (normalize_constant(field, value) for value in (change.old, change.new))
            if field == "link":
                link = self.normalize_link(self.find_changed_link(report, new or old))
                field = LINK_FIELDS.get((link.type, link.outward))
                old, new = old and link.target_id, new and link.target_id
            elif field == "assignee":
                old, new = old or DEFAULT_LOGIN, new or DEFAULT_LOGIN
            if field and field not in FIELDS_WITHOUT_HISTORY:
                yield Change(change.changed_at, change.author or DEFAULT_LOGIN, field, old, new), link

    def list_comments(self, report):
        """Return all comments but the description, including those that Bugzilla generates for duplicates."""
        comments = [
            Comment(
                str(make_stable_id(comment.id)),
                self.normalize_login(comment.author) or DEFAULT_LOGIN,
                self.to_stored_time(comment.created_at or report.created_at),
                comment.body,
                comment.private,
            )
            for comment in report.comments
        ]
        links = [link for link in self.list_all_links(report) if link.type == DUPLICATE]
        if not links or any(DUPLICATE_PHRASE in comment.body for comment in comments):
            return comments
        changes_by_link = {link: change for change, link in self.list_history(report)}
        for link in links:
            text = f"*** Bug {link.target_id} {DUPLICATE_PHRASE} this bug. ***"
            if link.outward:
                text = f"\n\n*** This bug {DUPLICATE_PHRASE} bug {link.target_id} ***"
            report_id = (
                FIRST_DUPLICATE_COMMENT_ID
                + make_stable_id(f"{report.id} {link.target_id} {link.outward}") % 10**9
            )
            change = changes_by_link.get(link)
            author, at = (change.author, change.changed_at) if change else (DEFAULT_LOGIN, report.created_at)
            comments.append(Comment(str(report_id), author, at, text))
        return sorted(comments, key=lambda comment: comment.created_at)

    def enumerate_comments(self, report, authenticated):
        """Return (number, comment) pairs, starting at the description. Private comments leave gaps."""
        report_id = str(FIRST_DESCRIPTION_ID + int(report.id))
        comments = self.list_comments(report)
        if not has_private_description(report):
            comments.insert(0, Comment(report_id, report.reporter, report.created_at, report.description))
        return [
            (count, comment) for count, comment in enumerate(comments) if authenticated or not comment.private
        ]

    def filter_for_client(self, report, authenticated, *, duplicates):
        def is_visible(link):
            return duplicates or link.type != DUPLICATE

        return replace(
            report,
            **{
                name: ""
                for name in ("type", "priority", "severity")
                if getattr(report, name) in PLACEHOLDER_VALUES
            },
            resolved_at=None,
            comments=tuple(
                comment for comment in self.list_comments(report) if authenticated or not comment.private
            ),
            changes=tuple(
                change for change, link in self.list_history(report) if not link or is_visible(link)
            ),
            links=tuple(link for link in self.list_links(report) if link.outward or is_visible(link)),
        )
