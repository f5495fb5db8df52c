"""History as the warehouse stores it: joined edits, edited descriptions and renamed resolutions."""

from datetime import UTC, datetime
from functools import reduce
from itertools import batched, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bugmill
from bugmill import formats
from bugmill.warehouse import Warehouse
from bugmill.warehouse.merge import merge_versions
from tests.formats.samples import encode_json, make_bugzilla_bug, make_jira_issue


def make_entry(day, field, removed, added, **members):
    edit = {"field_name": field, "removed": removed, "added": added, **members}
    return {"when": f"2020-03-0{day}T09:00:00Z", "who": "dev01@example.org", "changes": [edit]}


def parse_bug(history, **fields):
    return formats.parse_report_version(
        "bugzilla", "site", encode_json(make_bugzilla_bug(history=history, **fields))
    )


def get_edits(*versions):
    return [(change.old, change.new) for change in merge_versions(versions).changes]


def join_values(values):
    """Join as Bugzilla's `join_activity_entries` does."""
    return reduce(lambda joined, value: f"{joined} {value}" if joined else value, values)


@pytest.mark.parametrize(
    ("field", "values", "expected"),
    [
        ("component", ["A", "B", "C"], [("A", "B"), ("B", "C")]),
        ("component", ["A", "B", "A"], [("A", "B"), ("B", "A")]),
        ("component", ["Front End", "Build System", "User Guide"], [("Front End", "User Guide")]),
        ("component", ["A", "B", "C", "D"], [("A", "D")]),
        ("component", ["Core UI", "UI Widgets"], [("Core UI", "UI Widgets")]),
        ("product", ["Editor", "Viewer", "Web Shop"], [("Editor", "Viewer"), ("Viewer", "Web Shop")]),
        ("version", ["1.0", "1.0 beta", "2.0"], [("1.0", "2.0")]),
        ("summary", ["It hangs", "It hangs on save", "Hang on save"], [("It hangs", "Hang on save")]),
        ("summary", ["It hangs", "It hangs on save"], [("It hangs", "It hangs on save")]),
        ("priority", ["---", "High", "Low"], [(None, "High"), ("High", "Low")]),
        ("priority", ["High", "Low", "---"], [("High", "Low"), ("Low", None)]),
        ("resolution", ["", "FIXED", "INVALID"], [(None, "FIXED"), ("FIXED", "INVALID")]),
        ("resolution", ["", "FIXED", ""], [(None, "FIXED"), ("FIXED", None)]),
        ("resolution", ["FIXED", "", "INVALID"], [("FIXED", "INVALID")]),
        ("assigned_to", ["a@x", "b@x", "c@x", "d@x"], [("a@x", "b@x"), ("b@x", "c@x"), ("c@x", "d@x")]),
    ],
)
def test_joined_edits_are_split_using_the_current_value(field, values, expected):
    entry = make_entry(2, field, join_values(values[:-1]), join_values(values[1:]))
    assert get_edits(parse_bug([entry], **{field: values[-1]})) == expected


def test_joined_edits_are_split_using_the_following_edit():
    history = [make_entry(2, "op_sys", "All Mac OS", "Mac OS Linux"), make_entry(3, "op_sys", "Linux", "All")]
    assert get_edits(parse_bug(history)) == [("All", "Linux"), ("Linux", "All")]


def test_joined_edits_are_split_when_the_last_value_was_renamed():
    history = [make_entry(2, "component", "Front End Docs", "Docs Probes")]
    assert get_edits(parse_bug(history, component="Sensors")) == [("Front End", "Docs"), ("Docs", "Probes")]


def test_joined_edits_that_cancel_out_do_not_hide_earlier_ones():
    history = [
        make_entry(2, "component", "A B", "B Probes"),
        make_entry(3, "component", "B Probes", "Probes B"),
    ]
    assert get_edits(parse_bug(history, component="Sensors"))[0] == ("A", "B")


def test_overlapping_values_are_one_edit_when_the_previous_edit_confirms_the_first():
    history = [make_entry(2, "component", "A", "Core UI"), make_entry(3, "component", "Core UI", "UI Kit")]
    assert get_edits(parse_bug(history, component="Renamed")) == [("A", "Core UI"), ("Core UI", "UI Kit")]


def test_an_activity_page_is_split_using_the_value_in_another_version():
    page = (
        "<html><title>Changes made to bug 1</title><table><tr><th>Removed</th></tr><tr><td>dev01</td>"
        "<td>2020-03-02 09:00:00 UTC</td><td>Summary</td><td>It hangs It stalls</td>"
        "<td>It stalls Hang number 1</td></tr></table></html>"
    )
    versions = [formats.parse_report_version("bugzilla-activity", "site", page.encode()), parse_bug(None)]
    assert get_edits(*versions) == [("It hangs", "Hang number 1")]


def test_jira_edits_are_never_split():
    item = {"field": "Component", "fromString": "Core UI", "toString": "UI Kit"}
    issue = make_jira_issue(changelog={"histories": [{"created": "2020-03-02T09:00:00Z", "items": [item]}]})
    assert get_edits(formats.parse_report_version("jira", "site", encode_json(issue))) == [
        ("Core UI", "UI Kit")
    ]


@pytest.mark.parametrize(
    ("entries", "current", "expected"),
    [
        ([("B A", "C B")], "C", [("A", "B"), ("B", "C")]),
        ([("B A", "A B")], "A", [("A", "B"), ("B", "A")]),
        ([("UI Core UI", "C UI")], "C", [("Core UI", "UI"), ("UI", "C")]),
        ([("Core UI Core", "Core C")], "C", [("Core UI", "Core"), ("Core", "C")]),
        ([("B", "C"), ("A", "B")], "C", [("A", "B"), ("B", "C")]),
        ([("C", "D"), ("B A", "C B")], "D", [("A", "D")]),
        ([("B Front End", "Probes B")], "Sensors", [("Front End", "B"), ("B", "Probes")]),
        ([("B Probes", "Probes B")], "Sensors", [("Sensors", "Sensors")]),
        ([("DOM: Core", "DOM: Events")], "Renamed", [("DOM: Core", "DOM: Events")]),
        (
            [("A", "Front End"), ("Front End", "Probes")],
            "Sensors",
            [("A", "Front End"), ("Front End", "Probes")],
        ),
    ],
)
def test_the_edits_of_one_second_come_in_any_order(entries, current, expected):
    history = [make_entry(2, "component", removed, added) for removed, added in entries]
    assert get_edits(parse_bug(history, component=current)) == expected


VALUES = {
    "component": ["UI", "Core UI", "UI Widgets", "Build System"],
    "summary": ["It hangs", "Hangs on save", "Hangs on load", "Two  spaces"],
    "resolution": ["", "FIXED", "INVALID", "NOT A BUG"],
    "priority": ["---", "P1", "High", "Very High"],
}


@settings(max_examples=200)
@given(field=st.sampled_from(list(VALUES)), data=st.data())
@pytest.mark.slow
def test_the_value_before_each_second_is_recovered(field, data):
    values = [data.draw(st.sampled_from(VALUES[field]))]
    history, expected = [], {}
    for day in range(2, data.draw(st.integers(3, 5))):
        values = values[-1:]
        for _ in range(data.draw(st.integers(1, 4))):
            values.append(data.draw(st.sampled_from([v for v in VALUES[field] if v != values[-1]])))
        edits = data.draw(st.permutations(list(pairwise(values))))
        for adjacent_edits in batched(edits, data.draw(st.integers(1, 4))):
            history.append(make_entry(day, field, *map(join_values, zip(*adjacent_edits, strict=True))))
        expected[day] = sorted(values[0].strip("-").split())
    changes = merge_versions([parse_bug(history, **{field: values[-1]})]).changes
    # Among three shuffled values with common words, "Core UI" cannot always be told from "UI Core".
    first_words = {change.changed_at.day: sorted((change.old or "").split()) for change in reversed(changes)}
    assert first_words == expected


def test_a_revision_of_comment_zero_is_a_description_change():
    history = [
        make_entry(2, "comment_revision", "Stale value.", "Stale value. See probe.c", comment_count=0),
        make_entry(3, "comment_revision", "Me too", "Me too!", comment_count=1),
    ]
    changes = merge_versions([parse_bug(history)]).changes
    assert [(change.field, change.old, change.new) for change in changes] == [
        ("description", "Stale value.", "Stale value. See probe.c"),
        ("comment_revision", None, None),
    ]


def test_the_placeholder_of_a_hidden_revision_is_not_a_description():
    history = [make_entry(2, "comment_revision", "(Hidden by Administrator)", "Redacted", comment_count=0)]
    assert get_edits(parse_bug(history)) == [(None, "Redacted")]


def test_a_renamed_resolution_has_a_time_unless_the_history_is_stale(tmp_path):
    history = [make_entry(2, "resolution", "", "INVALID"), make_entry(3, "resolution", "INVALID", "FIXED")]
    newer = make_bugzilla_bug(2, resolution="WONTFIX", last_change_time="2020-04-01T09:00:00Z")
    versions = [
        parse_bug(history, resolution="DONE"),
        parse_bug(history, id=2),
        formats.parse_report_version("bugzilla", "site", encode_json(newer)),
    ]
    with Warehouse(tmp_path).open_writer() as writer:
        writer.write(versions)
    times = bugmill.sql("SELECT resolved_at FROM reports ORDER BY id", tmp_path)["resolved_at"].to_pylist()
    assert times == [datetime(2020, 3, 3, 9, tzinfo=UTC), None]
