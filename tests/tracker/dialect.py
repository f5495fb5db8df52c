"""What the dialects have in common."""

import re
import zlib
from itertools import groupby

from msgspec.structs import replace

from bugmill.records import DUPLICATE, Link


def make_stable_id(text):
    """Return `text` as an integer if it is one, and otherwise its checksum."""
    return int(text) if text.isdecimal() else zlib.crc32(text.encode())


def group_changes(changes):
    """Return (time, author, changes) for each run of changes that were saved together."""
    return [
        (*key, list(group))
        for key, group in groupby(changes, lambda change: (change.changed_at, change.author))
    ]


class Dialect:
    """A subclass implements:

    - `normalize_report`, `normalize_login` and `get_fields_after_move`, for the tracker's data model
    - `get_view`, which returns what a client can read of a report
    - `authenticate_request`, `handle_request` and `make_throttled_response`
    """

    timeout_status = 504

    def __init__(self, store):
        self.store, self.settings = store, store.settings

    def get_display_name(self, login):
        person = self.store.people.get(login)
        return (person and person.display_name) or login.partition("@")[0].title()

    def find_changed_link(self, report, name):
        """Return the link to the report `name`. A link that has been removed is assumed to be a duplicate."""
        report_id = self.store.resolve_id(name)
        links = self.store.reports[report.id].links
        matches = [
            link for link in links if self.store.resolve_id(link.target_id or link.target_key) == report_id
        ]
        matches = matches or [link for link in links if link.target_key == name]
        return min(
            matches, key=lambda link: link.type != DUPLICATE, default=Link(DUPLICATE, True, report_id, name)
        )

    def normalize_logins(self, change, **fields):
        """Return `change` with this tracker's logins, and with `fields` replaced."""
        if change.field in ("assignee", "reporter"):
            fields |= {"old": self.normalize_login(change.old), "new": self.normalize_login(change.new)}
        return replace(change, author=self.normalize_login(change.author), **fields)

    def route_request(self, routes, request, path, *extra):
        """Call the handler of the first matching (methods, pattern, handler name) route, or return None."""
        method = "GET" if request.method == "HEAD" else request.method
        for methods, pattern, name in routes:
            if method in methods and (match := re.fullmatch(pattern, path)):
                return getattr(self, name)(request, *extra, *match.groups())
        return None
