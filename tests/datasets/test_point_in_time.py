"""No event after the cut-off changes a training or validation row."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from msgspec.structs import replace

from bugmill import build
from bugmill.datasets.synthetic import generate_reports
from bugmill.records import DUPLICATE, Change, Comment, Link, Person
from tests.report_factories import store_reports

CUTOFF = datetime(2019, 9, 1, tzinfo=UTC)


LOGINS = ["nobody", "dev01", "dev02@example.org", "dev04"]


LATER_LOGINS = ["dev02@example.com", "dev03@example.org"]
"""One makes a shortened login ambiguous, and one gives a shortened login its long form."""


FIELD_VALUES = {
    "summary": ["Edited"],
    "description": ["Edited", ""],
    "resolution": ["", "Fixed", "Duplicate", "Invalid"],
    "assignee": ["", *LOGINS],
    "reporter": LOGINS,
    "priority": ["Blocker"],
    "severity": ["enhancement"],
    "type": ["Bug", "Task"],
    "project": ["ALPHA", "GAMMA"],
}


def change_field(report, at, author, field, value):
    report.changes += (Change(at, author, field, getattr(report, field) or None, value or None),)
    setattr(report, field, value)
    if field == "resolution":
        report.resolved_at = at if value else None


def toggle_link(report, other, at, author):
    for source, target in ((report, other), (other, report)):
        others = tuple(link for link in source.links if link.target_id != target.id)
        added = len(others) == len(source.links)
        source.links = (
            (*others, Link(DUPLICATE, source is report, target.id, target.key)) if added else others
        )
        source.changes += (
            Change(at, author, "link", *((None, target.key) if added else (target.key, None))),
        )


def apply_random_edits(reports, random, start, count):
    """Make `count` edits of every kind, an hour apart from `start`."""
    by_id = {report.id: report for report in reports}
    for hour in range(count):
        at = start + timedelta(hours=hour)
        author = random.choice(LOGINS + LATER_LOGINS * (at >= CUTOFF))
        report, other = random.sample([report for report in reports if report.created_at < at], 2)
        field = random.choice([*FIELD_VALUES, "component", "comment", "link", "unlink", "unlink"])
        if field in FIELD_VALUES:
            change_field(report, at, author, field, random.choice(FIELD_VALUES[field]))
        elif field == "component":
            report.changes += (Change(at, author, field, report.components[0], f"New{hour}"),)
            report.components = (f"New{hour}",)
        elif field == "comment":
            report.comments += (Comment(f"{at}", author, at, "later"),)
        else:
            if field == "unlink" and report.links:
                other = by_id.get(report.links[0].target_id, other)
            toggle_link(report, other, at, author)
        report.updated_at = at
        report.people = (*report.people, Person(author))


@pytest.fixture(scope="module", params=[1])
def diverging_warehouses(request, tmp_path_factory):
    """Two warehouses that are equal before `CUTOFF` and differ after it."""
    random, directory = Random(request.param), tmp_path_factory.mktemp("diverging_warehouses")
    reports = list(generate_reports(700, seed=request.param))
    early = [report for report in reports if report.updated_at < CUTOFF - timedelta(days=5)]
    late = [report for report in reports if report.created_at >= CUTOFF]
    apply_random_edits(early, random, CUTOFF - timedelta(days=4), 60)
    # A report still open, so that its fix can come after the cut-off.
    for report in early[-20:]:
        change_field(report, CUTOFF - timedelta(hours=1), "dev01", "resolution", "")
    unedited = store_reports(directory / "unedited", [*early, *late[: len(late) * 2 // 3]])
    reports = [replace(report) for report in early + late]
    apply_random_edits([report for report in reports if report.updated_at < CUTOFF], random, CUTOFF, 900)
    return unedited, store_reports(directory / "edited", reports)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("triage", {"min_fixes": 12, "active_days": 200}),
        ("triage", {"label": "resolver", "projects": ["ALPHA"]}),
        ("triage", {"label": "component"}),
        ("pairs", {}),
        ("pairs", {"negatives": "time", "negative_ratio": 3, "projects": ["ALPHA"]}),
        ("pairs", {"negatives": "hard"}),
        ("retrieval", {"window_days": 200}),
    ],
)
def test_events_after_the_cutoff_change_no_training_row(diverging_warehouses, tmp_path, task, settings):
    unedited, edited = (
        build(task, warehouse, tmp_path / warehouse.name, test_from=CUTOFF, **settings)
        for warehouse in diverging_warehouses
    )
    for split in ("train", "valid"):
        assert unedited.read(split).to_pylist() == edited.read(split).to_pylist()
    assert unedited.read("test") != edited.read("test")
    for table, time in (("activity", "at"), ("links", "known_at"), ("reports", "known_at")):
        before = [
            [row for row in snapshot.read(table).to_pylist() if row[time] and row[time] < CUTOFF]
            for snapshot in (unedited, edited)
        ]
        assert before[0] == before[1]
