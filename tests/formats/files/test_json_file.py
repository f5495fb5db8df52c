import json
from datetime import UTC, datetime

import pytest

from bugmill import formats
from tests.formats.samples import encode_json, make_bugzilla_bug, make_jira_issue

CREATED_AT = datetime(2020, 3, 1, 9, tzinfo=UTC)
DATE_FORMS = [
    {"$date": "2020-03-01T09:00:00Z"},
    {"$date": "2020-03-01T10:00:00.000+0100"},
    {"$date": 1583053200000},
    {"$date": {"$numberLong": "1583053200000"}},
    {"$timestamp": {"t": 1583053200, "i": 1}},
]


def wrap_in_perceval(backend_name, data):
    return {"backend_name": backend_name, "data": data, "origin": "https://bugs.example.org/", "uuid": "1f"}


def make_elements(text, **attributes):
    return [{"__text__": text, **attributes}]


def make_perceval_bug(number):
    def make_comment(text, is_private):
        return {"isprivate": is_private, "who": make_elements("user01"), "thetext": make_elements(text)}

    return {
        "__text__": "\n",
        "bug_id": make_elements(str(number)),
        "short_desc": make_elements("Crash in <b> & co"),
        "creation_ts": make_elements("2020-03-01 10:00:00 +0100"),
        "assigned_to": make_elements("dev01", name='Dev "One"'),
        "dup_id": make_elements("3"),
        "group": make_elements("staff"),
        "long_desc": [make_comment("It crashes.", "0"), make_comment("Secret", "1")],
        "activity": [
            {
                "Who": "dev01",
                "When": "2020-03-02 09:00:00 UTC",
                "What": "Status",
                "Removed": "NEW",
                "Added": "X",
            }
        ],
    }


@pytest.mark.parametrize("indent", [None, 4])
def test_perceval_bugzilla_items_give_every_field(read_export, indent):
    items = [wrap_in_perceval("Bugzilla", make_perceval_bug(number)) for number in (8, 9)]
    result = read_export("\n".join(json.dumps(item, indent=indent) for item in items))
    report = result.reports[0]
    assert [(report.source, report.id) for report in result.reports] == [
        ("bugs.example.org", id) for id in "89"
    ]
    assert (report.summary, report.description) == ("Crash in <b> & co", "It crashes.")
    assert (report.created_at, report.assignee, report.restricted) == (CREATED_AT, "dev01", True)
    assert [(comment.body, comment.private) for comment in report.comments] == [("Secret", True)]
    assert [(change.field, change.old, change.new) for change in report.changes] == [("status", "NEW", "X")]
    assert report.links[0].target_id == "3"
    assert formats.parse_payload(result.versions[0].payload) == report


def test_perceval_bugzilla_data_is_read_without_its_envelope(read_export):
    assert read_export(encode_json([make_perceval_bug(8)])).reports[0].description == "It crashes."


def test_perceval_rest_items_take_their_source_from_the_envelope(read_export):
    issue_without_address = {name: value for name, value in make_jira_issue(2).items() if name != "self"}
    items = [
        wrap_in_perceval("BugzillaREST", make_bugzilla_bug(7, comments=[{"count": 0, "text": "It hangs."}])),
        wrap_in_perceval("Jira", make_jira_issue(1)),
        wrap_in_perceval("Jira", issue_without_address),
    ]
    reports = read_export(b"\n".join(map(encode_json, items))).reports
    assert [(report.source, report.key, report.description) for report in reports] == [
        ("bugs.example.org", "7", "It hangs."),
        ("jira.example.org/tracker", "APP-1", "It crashes."),
        ("bugs.example.org", "APP-2", "It crashes."),
    ]


@pytest.mark.parametrize("date", DATE_FORMS)
@pytest.mark.parametrize(
    "make_document",
    [
        lambda id, date: make_jira_issue(created=date) | {"id": id},
        lambda id, date: make_bugzilla_bug(id, creation_time=date),
        lambda id, date: {"number": id, "title": "Crash", "created_at": date},
    ],
    ids=["jira", "bugzilla", "table"],
)
def test_mongodb_values_are_unwrapped(read_export, make_document, date):
    ids = [{"$numberLong": "51"}, {"$numberInt": "52"}, {"$numberDouble": "53.0"}]
    documents = [{"_id": {"$oid": "65f0"}, **make_document(id, date)} for id in ids]
    result = read_export(b"\n".join(map(encode_json, documents)))
    assert [(report.id, report.created_at) for report in result.reports] == [
        (id, CREATED_AT) for id in ("51", "52", "53")
    ]


def test_an_invalid_mongodb_value_fails_only_its_report(read_export):
    documents = [{"id": {"$numberLong": "x"}, "title": "A"}, {"id": 2, "title": '{"$date": 1}'}]
    result = read_export(b"\n".join(map(encode_json, documents)))
    assert [report.summary for report in result.reports] == ['{"$date": 1}']
    assert "line 1: a MongoDB Extended JSON value is invalid" in result.problems[0]


def test_an_issue_with_a_url_keeps_its_source_after_issues_without_one(read_export):
    issues = [make_jira_issue(number) for number in range(1, 5)]
    for issue in (issues[0], issues[1], issues[3]):
        del issue["self"]
    reports = read_export(b"\n".join(map(encode_json, issues))).reports
    assert [report.source == "import" for report in reports] == [True, True, False, True]
