"""One state of a report, rendered in each format that a tracker exports."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from html import escape

from bugmill import formats
from bugmill.formats.options import ParseOptions
from tests.formats.samples import encode_json, make_bugzilla_bug, make_jira_issue, make_jira_user

CREATED_AT = datetime(2020, 3, 1, 9, 7, 23, tzinfo=UTC)
SOURCE = "site"
_COLUMNS = {"summary": "Summary", "description": "Text", "created_at": "Created", "updated_at": "Updated"}


@dataclass(frozen=True)
class TrackerComment:
    """A comment on the tracker. Bugzilla's description is number 0."""

    number: int
    created_at: datetime
    text: str
    private: bool = False


@dataclass(frozen=True)
class ReportState:
    """A report as one account sees it. `revisions` holds the old and new texts of edited comments."""

    updated_at: datetime
    all_comments: tuple[TrackerComment, ...] = ()
    restricted: bool = False
    summary: str = "Hang"
    number: int = 1
    revisions: tuple[tuple[int, str, str], ...] = ()

    @property
    def comments(self):
        return [comment for comment in self.all_comments if comment.number]

    @property
    def description(self):
        return next((comment.text for comment in self.all_comments if comment.number == 0), "")


def render_jira_json(state, fetched_at=None, first_id=700):
    comments = [
        {
            "id": str(first_id + comment.number),
            "author": make_jira_user("dev01"),
            "created": comment.created_at.isoformat(),
            "body": f"*{comment.text}*",
            "visibility": {"type": "role", "value": "Developers"} if comment.private else None,
        }
        for comment in state.comments
    ]
    deletions = [{"field": "Comment", "fromString": old} for _, old, _ in state.revisions]
    issue = make_jira_issue(
        state.number,
        changelog={"histories": [{"created": state.updated_at.isoformat(), "items": deletions}]},
        summary=state.summary,
        description=state.description,
        created=CREATED_AT.isoformat(),
        updated=state.updated_at.isoformat(),
        security={"name": "Staff"} if state.restricted else None,
        comment={"comments": comments},
    )
    return formats.parse_report_version(
        "jira", SOURCE, encode_json(issue | {"id": str(state.number)}), fetched_at=fetched_at
    )


def render_jira_xml(state):
    time_format = "%a, %d %b %Y %H:%M:%S %z"
    comments = "".join(
        f'<comment id="{700 + comment.number}" author="dev01" created="{comment.created_at:{time_format}}"'
        f"{' rolelevel="Developers"' * comment.private}>{escape(f'<p><b>{comment.text}</b></p>')}</comment>"
        for comment in state.comments
    )
    item = (
        f'<item><key id="{state.number}">APP-{state.number}</key><summary>{state.summary}</summary>'
        f"<description>{state.description}</description><created>{CREATED_AT:{time_format}}</created>"
        f"<updated>{state.updated_at:{time_format}}</updated><votes>0</votes><attachments/>"
        f"{'<security>Staff</security>' * state.restricted}<comments>{comments}</comments></item>"
    )
    return formats.parse_report_version("jira-xml", SOURCE, item.encode())


def render_bugzilla_json(state, fetched_at=None):
    comments = [
        {
            "id": 700 + comment.number,
            "count": comment.number,
            "creator": "dev01@example.org",
            "creation_time": comment.created_at.isoformat(),
            "text": comment.text,
            "is_private": comment.private,
        }
        for comment in state.all_comments
    ]
    edits = [
        {"field_name": "comment_revision", "removed": old, "added": new, "comment_count": number}
        for number, old, new in state.revisions
    ]
    bug = make_bugzilla_bug(
        state.number,
        summary=state.summary,
        creation_time=CREATED_AT.isoformat(),
        last_change_time=state.updated_at.isoformat(),
        groups=["security"] * state.restricted,
        comments=comments,
        history=[{"when": state.updated_at.isoformat(), "changes": edits}],
    )
    return formats.parse_report_version("bugzilla", SOURCE, encode_json(bug), fetched_at=fetched_at)


def render_bugzilla_xml(state, fetched_at=None):
    time_format = "%Y-%m-%d %H:%M:%S %z"
    comments = "".join(
        f'<long_desc isprivate="{comment.private:d}"><commentid>{700 + comment.number}</commentid>'
        f"<comment_count>{comment.number}</comment_count><who>dev01</who>"
        f"<bug_when>{comment.created_at:{time_format}}</bug_when><thetext>{comment.text}</thetext></long_desc>"
        for comment in state.all_comments
    )
    bug = (
        f"<bug><bug_id>{state.number}</bug_id><creation_ts>{CREATED_AT:{time_format}}</creation_ts>"
        f"<short_desc>{state.summary}</short_desc><delta_ts>{state.updated_at:{time_format}}</delta_ts>"
        f"<reporter_accessible>1</reporter_accessible>{'<group>security</group>' * state.restricted}"
        f"{comments}</bug>"
    )
    return formats.parse_report_version("bugzilla-xml", SOURCE, bug.encode(), fetched_at=fetched_at)


def render_bugzilla_page(state):
    def format_time(time):
        return f"{time.astimezone(timezone(timedelta(hours=-8))):%Y-%m-%d %H:%M} PST"

    comments = "".join(
        f'<div id="c{comment.number}" class="bz_comment{" bz_private" * comment.private}">'
        f'<span class="vcard">Developer</span><span class="bz_comment_time">{format_time(comment.created_at)}'
        f'</span><pre class="bz_comment_text">{comment.text}</pre></div>'
        for comment in state.all_comments
    )
    page = (
        f'<html><body class="bz_bug{" bz_group_security" * state.restricted}"><form name="changeform">'
        f'<input name="id" value="{state.number}"><span id="short_desc_nonedit_display">{state.summary}'
        f'</span><table><tr><th class="field_label">Reported:</th><td>{format_time(CREATED_AT)}</td></tr>'
        f'<tr><th class="field_label">Modified:</th><td>{format_time(state.updated_at)}</td></tr></table>'
        f"{comments}</form></body></html>"
    )
    return formats.parse_report_version("bugzilla-page", SOURCE, page.encode())


def render_row(state, offset_hours=0, *, omit=(), zone="UTC", join_comments=False):
    """Return a CSV row in local time, without the columns in `omit`."""

    def format_time(time):
        return f"{time + timedelta(hours=offset_hours):%d/%b/%y %H:%M}"

    comments = [f"{format_time(comment.created_at)};dev01;{comment.text}" for comment in state.comments]
    if join_comments:
        comments = [" | ".join(comment.text for comment in state.comments)]
    cells = [
        ("Summary", state.summary),
        ("Text", state.description),
        ("Created", format_time(CREATED_AT)),
        ("Updated", format_time(state.updated_at)),
        ("Security Level", "Staff" * state.restricted),
        *(("Comment", comment) for comment in comments),
    ]
    columns = _COLUMNS | {"restricted": "Security Level", "comments": "Comment"}
    options = ParseOptions(zone=zone, columns=tuple(item for item in columns.items() if item[1] not in omit))
    row = {"id": str(state.number), "cells": [cell for cell in cells if cell[1] and cell[0] not in omit]}
    return formats.parse_report_version("row", SOURCE, encode_json(row), options.encode())
