import json
from datetime import UTC, datetime

import pytest

from bugmill.formats.jira.adf import convert_adf_to_text
from bugmill.records import Link, Person, Term
from tests.formats.samples import make_jira_issue, make_jira_user, parse_jira_issue


def make_changelog_entry(*items, created="2020-03-02T00:00:00.000+0000", id="1"):
    return {"id": id, "author": make_jira_user("dev02"), "created": created, "items": list(items)}


def test_parser_reads_fields_and_preserves_instants():
    report = parse_jira_issue(make_jira_issue())
    assert (report.id, report.key, report.project, report.type) == ("1001", "APP-1", "APP", "Bug")
    assert (report.assignee, report.components) == ("dev01", ("Core",))
    assert report.created_at == datetime(2020, 3, 1, 9, 0, 0, 250_000, UTC)


def test_a_null_field_is_empty_and_an_absent_one_unknown():
    report = parse_jira_issue(make_jira_issue(assignee=None, description=None))
    assert (report.assignee, report.description) == ("", "")
    assert (report.priority, report.comments, report.changes, report.links) == (None, None, None, None)


def test_truncated_lists_are_marked_and_restrictions_flagged():
    comments = {"total": 3, "comments": [{"id": "1", "body": "x", "visibility": {"type": "role"}}]}
    report = parse_jira_issue(
        make_jira_issue(changelog={"total": 9, "histories": []}, comment=comments, security={"id": "1"})
    )
    assert report.partial == {"comments", "changes"}
    assert report.restricted
    assert report.comments[0].private


def test_link_types_are_lower_case_names_with_their_descriptions_as_terms():
    links = [
        {"type": {"name": "Duplicate"}, "outwardIssue": {"id": "5", "key": "APP-5"}},
        {"type": {"name": "Same", "outward": "dupliziert"}, "inwardIssue": {"id": "6", "key": "APP-6"}},
        {"type": {"name": "Cloners", "outward": "clones"}, "outwardIssue": {"id": "7", "key": "APP-7"}},
    ]
    report = parse_jira_issue(make_jira_issue(issuelinks=links))
    assert [(term.id, term.name) for term in report.terms if term.field == "link"] == [
        ("duplicate", "Duplicate"),
        ("same", "Same"),
        ("same", "dupliziert"),
        ("cloners", "Cloners"),
        ("cloners", "clones"),
    ]
    assert report.links == (
        Link("duplicate", True, "5", "APP-5"),
        Link("same", False, "6", "APP-6"),
        Link("cloners", True, "7", "APP-7"),
    )


def test_changes_are_sorted_and_use_shared_field_names():
    later = make_changelog_entry(
        {"field": "project", "fromString": "Old Thing", "toString": "The App"},
        {"field": "Key", "fromString": "OLD-9", "toString": "APP-1"},
        {"field": "Link", "to": "APP-5", "toString": "This issue duplicates APP-5"},
        {"field": "Link", "to": "APP-6", "toString": "This issue blocks APP-6"},
        created=1583280000000,
    )
    earlier = make_changelog_entry(
        {"field": "assignee", "to": "JIRAUSER-dev01", "toString": "Dev01"},
        {"field": "Component", "to": "7", "toString": "Core before its renaming"},
        {"field": "summary", "fieldtype": "custom", "toString": "x"},
    )
    changes = parse_jira_issue(make_jira_issue(changelog={"histories": [later, earlier]})).changes
    assert [(change.field, change.old, change.new) for change in changes] == [
        ("assignee", None, "dev01"),
        ("component", None, "Core"),
        ("summary (custom)", None, "x"),
        ("project", "OLD", "APP"),
        ("key", "OLD-9", "APP-1"),
        ("Link", None, "This issue duplicates APP-5"),
        ("Link", None, "This issue blocks APP-6"),
    ]
    assert [change.link_target for change in changes] == [None] * 5 + ["APP-5", "APP-6"]


@pytest.mark.parametrize("raw_value", [{"from": "APP-5"}, {}])
def test_removed_link_has_a_target(raw_value):
    removal = make_changelog_entry(
        {"field": "Link", "fromString": "This issue duplicates APP-5", **raw_value}
    )
    (change,) = parse_jira_issue(make_jira_issue(changelog={"histories": [removal]})).changes
    assert (change.old, change.new, change.link_target) == ("This issue duplicates APP-5", None, "APP-5")


def test_field_values_and_changelog_values_are_unique_terms():
    resolved = {"field": "resolution", "to": "1", "toString": "Fixed"}
    reopened = {"field": "resolution", "from": "1", "fromString": "Fixed"}
    renamed = {"field": "Component", "to": "7", "toString": "Kernel"}
    custom = {"field": "status", "fieldtype": "custom", "to": "9", "toString": "Green"}
    issue = make_jira_issue(
        issuetype={"id": 1, "name": "Fehler"},
        status={"id": "6", "name": "Geschlossen", "statusCategory": {"id": 3, "key": "done"}},
        resolution={"id": "1", "name": "Behoben"},
        priority={"name": "Hoch"},
        versions=[{"id": "20", "name": "1.0"}],
        changelog={"histories": [make_changelog_entry(resolved, reopened, resolved, renamed, custom)]},
    )
    assert parse_jira_issue(issue).terms == (
        Term("status", "Geschlossen", "6", "done"),
        Term("type", "Fehler", "1"),
        Term("resolution", "Behoben", "1"),
        Term("priority", "Hoch"),
        Term("component", "Core", "7"),
        Term("version", "1.0", "20"),
        Term("resolution", "Fixed", "1", from_history=True),
        Term("component", "Kernel", "7", from_history=True),
    )


def test_app_account_is_a_bot():
    issue = make_jira_issue(
        reporter={"accountId": "a1", "accountType": "app"},
        assignee={"accountId": "a2", "accountType": "atlassian"},
    )
    assert {person.login: person.is_bot for person in parse_jira_issue(issue).people} == {
        "a1": True,
        "a2": False,
    }


def test_an_adf_description_is_converted_to_text():
    def make_text(words, **members):
        return {"type": "text", "text": words, **members}

    def make_node(node_type, *content, **attrs):
        return {"type": node_type, "content": list(content), "attrs": attrs}

    link = {"marks": [{"type": "link", "attrs": {"href": "https://example.org"}}]}
    cells = [make_node("tableCell", make_node("paragraph", make_text(word))) for word in "ab"]
    document = make_node(
        "doc",
        make_node(
            "paragraph",
            make_text("See "),
            make_text("this", **link),
            make_node("hardBreak"),
            make_node("mention", id="42"),
        ),
        make_node("table", make_node("tableRow", *cells)),
        make_node("newKind", make_node("paragraph", make_text("kept"))),
    )
    expected = "See this (https://example.org)\n[~accountid:42]\na | b\nkept"
    assert parse_jira_issue(make_jira_issue(description=document)).description == expected


@pytest.mark.parametrize("name", ["issue.json", "md.json"])
def test_adf_conversion_keeps_every_text_of_a_real_document(shared, name):
    def iterate_texts(node):
        yield from [node["text"]] if node.get("type") == "text" else []
        for child in node.get("content", ()):
            yield from iterate_texts(child)

    document = json.loads((shared / "data/samples/jira-adf" / name).read_bytes())
    document = document.get("fields", {}).get("description", document)
    expected, text = list(iterate_texts(document)), convert_adf_to_text(document)
    assert expected
    assert [word for word in expected if word not in text] == []


def test_changelog_display_names_become_people_without_account_ids():
    entry = make_changelog_entry(
        {
            "field": "assignee",
            "from": "K7",
            "fromString": "Former Owner",
            "to": "JIRAUSER-dev01",
            "toString": "Old Name",
        },
        {
            "field": "reporter",
            "from": "unknown",
            "fromString": "Former user",
            "to": "JIRAUSER-user01",
            "toString": "User01",
        },
    )
    report = parse_jira_issue(make_jira_issue(changelog={"histories": [entry]}))
    assert [(change.old, change.new) for change in report.changes] == [("K7", "dev01"), ("unknown", "user01")]
    assert [person for person in report.people if not person.account_id] == [
        Person("K7", None, "Former Owner"),
        Person("dev01", None, "Old Name"),
    ]
