"""Factories for small trackers. Times are days since 2020."""

from datetime import UTC, datetime, timedelta

from bugmill.formats.record import make_report_version
from bugmill.records import DUPLICATE, Change, Link, Report
from bugmill.warehouse import Warehouse


def make_time(number):
    return datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=number)


def make_report(number, **fields):
    """Report P-`number`, filed on that day and fixed half a day later by dev0 or dev1."""
    defaults = {
        "source": "tracker",
        "id": str(number),
        "key": f"P-{number}",
        "project": "P",
        "summary": f"Summary {number}",
        "description": f"Description {number}",
        "reporter": "user07",
        "assignee": f"dev{number % 2}",
        "resolution": "Fixed",
        "created_at": make_time(number),
        "resolved_at": make_time(number + 0.5),
        "changes": (),
    }
    return Report(**defaults | fields)


def make_duplicate(number, *originals, **fields):
    links = tuple(Link(DUPLICATE, True, None, f"P-{original}") for original in originals)
    return make_report(number, **{"resolution": "Duplicate", "links": links} | fields)


def make_change(day_number, field, old, new, author="user07"):
    return Change(make_time(day_number), author, field, old, new)


def make_tracker_reports(*replacements, size=40):
    """`size` plain reports, with `replacements` instead of those with the same source and id."""
    reports = [*map(make_report, range(1, size + 1)), *replacements]
    return list({(report.source, report.id): report for report in reports}.values())


def store_reports(path, reports):
    with Warehouse(path).open_writer() as writer:
        writer.write([make_report_version(report) for report in reports])
    return path


def read_rows_by_key(snapshot, name):
    return {row["key"]: row for row in snapshot.read(name).to_pylist()}


def read_pairs(snapshot, label, *splits):
    tables = (snapshot.read(split).to_pylist() for split in splits or ("train", "valid", "test"))
    return [(row["key_a"], row["key_b"]) for table in tables for row in table if row["label"] == label]
