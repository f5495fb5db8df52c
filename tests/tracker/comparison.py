"""Compare harvested reports with those that the tracker served."""

from collections import Counter

from tests.tracker.bugzilla_view import PLACEHOLDER_VALUES

SCALAR_FIELDS = (
    *("key", "project", "type", "summary", "description", "status", "resolution", "priority", "severity"),
    *("reporter", "assignee", "created_at", "updated_at", "resolved_at", "restricted"),
)


def normalize_change(store, change):
    """Return rows with whole seconds and logins. A replacement in a set is a removal and an addition."""
    field = change.field
    values = [None if value in PLACEHOLDER_VALUES else value for value in (change.old, change.new)]
    time_and_author = change.changed_at.replace(microsecond=0), change.author
    if field in ("assignee", "reporter"):
        values = [store.logins.get(value, value) for value in values]
    elif field in ("link", "Link"):
        field, values = "link", [value and value.split()[-1] for value in values]
    if field in ("component", "version") and all(values):
        return [(*time_and_author, field, values[0], None), (*time_and_author, field, None, values[1])]
    return [(*time_and_author, field, *values)]


def normalize_collections(store, report):
    """Return the report's collections, in a form that is independent of the endpoint that served them."""

    def is_comparable(report_id):
        # Moving, hiding or deleting a report changes the links to it without updating the linked reports.
        return report_id not in store.deleted_ids and not (
            report_id in store.reports and store.reports[report_id].restricted
        )

    links = [(link.type, link.outward, link.target_id or link.target_key) for link in report.links or ()]
    return {
        "components": report.components or (),
        "versions": report.versions or (),
        "comments": [
            (comment.id, comment.author, comment.created_at, comment.body, comment.private)
            for comment in report.comments or ()
        ],
        "changes": [row for change in report.changes or () for row in normalize_change(store, change)],
        "links": [link for link in links if is_comparable(link[2])],
    }


def find_reverse_links_of_revealed(store, reports):
    """Revealing a report does not update the linked reports, so their side of each link may be missing."""
    return {
        (link.target_id, link.type, not link.outward, report.id)
        for report in reports
        if report.id in store.revealed_ids
        for link in report.links or ()
    }


def compare_report(store, expected, actual, optional_links):
    for name in SCALAR_FIELDS:
        expected_value, actual_value = getattr(expected, name), getattr(actual, name)
        if expected_value is not None and (expected_value or None) != (actual_value or None):
            yield f"{name} is {actual_value!r}, not {expected_value!r}"
    actual_collections = normalize_collections(store, actual)
    for name, rows in normalize_collections(store, expected).items():
        expected_rows, actual_rows = Counter(rows), Counter(actual_collections[name])
        yield from (
            f"{name} lack {row!r}"
            for row in expected_rows - actual_rows
            if (actual.id, *row) not in optional_links
        )
        yield from (f"{name} should not hold {row!r}" for row in actual_rows - expected_rows)


def find_differences(store, expected, reports):
    expected_by_id, reports = {report.id: report for report in expected}, list(reports)
    counts = Counter(report.id for report in reports)
    messages = [f"{report_id}: missing" for report_id in expected_by_id if report_id not in counts]
    messages += [f"{report_id}: held {count} times" for report_id, count in counts.items() if count > 1]
    messages += [
        f"{report_id}: not shown by the tracker" for report_id in counts if report_id not in expected_by_id
    ]
    optional_links = find_reverse_links_of_revealed(store, reports)
    for report in (report for report in reports if report.id in expected_by_id):
        report_messages = compare_report(store, expected_by_id[report.id], report, optional_links)
        messages += [f"{report.id}: {message}" for message in report_messages]
    return messages
