"""No order or mix of versions makes a restricted report or a private comment public."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import msgspec
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bugmill
from bugmill import formats
from bugmill.datasets.synthetic import generate_reports
from bugmill.formats.record import make_report_version
from bugmill.warehouse import Warehouse
from bugmill.warehouse.merge import merge_versions
from tests.formats.samples import encode_json, make_bug_xml, make_bugzilla_bug
from tests.warehouse.report_states import (
    CREATED_AT,
    SOURCE,
    ReportState,
    TrackerComment,
    render_bugzilla_json,
    render_bugzilla_page,
    render_bugzilla_xml,
    render_jira_json,
    render_jira_xml,
    render_row,
)

SECOND, HOUR, DAY = timedelta(seconds=1), timedelta(hours=1), timedelta(days=1)
NOW = CREATED_AT + 3 * DAY
DESCRIPTION = TrackerComment(0, CREATED_AT, "Steps to reproduce")
PUBLIC_COMMENT = TrackerComment(1, CREATED_AT + DAY, "Confirmed on Linux")
PRIVATE_COMMENT = TrackerComment(2, NOW, "The SECRET password is in the log", private=True)
WITH_PRIVATE_COMMENT = ReportState(NOW, (DESCRIPTION, PUBLIC_COMMENT, PRIVATE_COMMENT))
RESTRICTED = ReportState(NOW, restricted=True)


def get_comments(*versions):
    """Return the merged comments without wiki markup, which must not depend on the order of `versions`."""
    comments = merge_versions(versions).comments
    assert merge_versions(versions[::-1]).comments == comments
    return [(comment.body.strip("*"), comment.private) for comment in comments]


@pytest.mark.parametrize(
    ("restricted_version", "public_version", "expected"),
    [
        (
            render_row(RESTRICTED, omit=["Updated"]),
            render_jira_json(ReportState(NOW + 9 * DAY), NOW + 9 * DAY),
            True,
        ),
        (render_row(RESTRICTED), render_jira_json(ReportState(NOW + 20 * SECOND)), True),
        (render_row(RESTRICTED, -8), render_jira_json(ReportState(NOW - HOUR)), True),
        (render_row(RESTRICTED), render_jira_json(ReportState(NOW + DAY)), False),
        (
            render_row(RESTRICTED, 9, zone="Asia/Tokyo"),
            render_jira_json(ReportState(NOW + 20 * SECOND)),
            True,
        ),
        (
            render_row(RESTRICTED, 9, zone="Asia/Tokyo"),
            render_jira_json(ReportState(NOW + 60 * SECOND)),
            False,
        ),
        (render_jira_json(RESTRICTED), render_row(ReportState(NOW - HOUR), 13), True),
        (render_jira_json(RESTRICTED), render_row(ReportState(NOW + DAY)), False),
        (render_jira_json(RESTRICTED), render_row(ReportState(NOW + DAY), omit=["Security Level"]), True),
        (render_jira_json(RESTRICTED), render_row(ReportState(NOW + DAY), omit=["Updated"]), True),
        (render_jira_json(RESTRICTED), render_jira_json(ReportState(NOW + SECOND)), False),
        (render_jira_xml(RESTRICTED), render_jira_json(ReportState(NOW), NOW + DAY), True),
        (render_jira_json(RESTRICTED, NOW + HOUR), render_jira_json(ReportState(NOW), NOW + DAY), False),
        (
            render_jira_json(RESTRICTED, NOW + DAY),
            render_jira_json(ReportState(NOW + HOUR), NOW + HOUR),
            True,
        ),
        (render_bugzilla_page(RESTRICTED), render_bugzilla_json(ReportState(NOW + 20 * SECOND)), True),
        (render_bugzilla_json(RESTRICTED), render_bugzilla_xml(ReportState(NOW + SECOND)), False),
        (render_bugzilla_json(RESTRICTED), render_bugzilla_page(ReportState(NOW + DAY)), True),
        (
            render_bugzilla_json(RESTRICTED),
            formats.parse_report_version("bugzilla-xml", SOURCE, make_bug_xml().encode()),
            True,
        ),
    ],
)
def test_only_a_provably_newer_public_copy_clears_a_restriction(restricted_version, public_version, expected):
    assert merge_versions([restricted_version, public_version]).restricted is expected
    assert merge_versions([public_version, restricted_version]).restricted is expected


@pytest.mark.parametrize("offset_hours", [-11, 0, 5.75, 14])
@pytest.mark.parametrize("omit", [[], ["Created"], ["Updated"]])
def test_a_row_in_local_time_adds_only_its_new_comment(offset_hours, omit):
    edited = replace(PRIVATE_COMMENT, text="Rewritten entirely")
    later = ReportState(NOW + 2 * DAY, (PUBLIC_COMMENT, edited, TrackerComment(3, NOW + 2 * DAY, "Fixed")))
    assert get_comments(
        render_jira_json(WITH_PRIVATE_COMMENT), render_row(later, offset_hours, omit=omit)
    ) == [
        (PUBLIC_COMMENT.text, False),
        (PRIVATE_COMMENT.text, True),
        ("Fixed", False),
    ]


def test_the_creation_time_gives_the_offset_of_a_row():
    later = ReportState(
        NOW + 2 * HOUR, (PUBLIC_COMMENT, PRIVATE_COMMENT, TrackerComment(3, NOW + 2 * HOUR, "Fixed"))
    )
    assert ("Fixed", False) in get_comments(render_jira_json(WITH_PRIVATE_COMMENT), render_row(later, -8))


def test_a_row_does_not_add_a_comment_that_an_anonymous_harvest_could_not_see():
    anonymous = render_jira_json(ReportState(NOW, (PUBLIC_COMMENT,)), NOW + DAY)
    assert get_comments(anonymous, render_row(WITH_PRIVATE_COMMENT, 9)) == [(PUBLIC_COMMENT.text, False)]


def test_a_private_comment_survives_an_anonymous_harvest_and_new_ids():
    disclosed = replace(PRIVATE_COMMENT, text="Edited", private=False)
    versions = [
        render_jira_json(WITH_PRIVATE_COMMENT, NOW),
        render_jira_json(ReportState(NOW, (PUBLIC_COMMENT,)), NOW + DAY),
        render_jira_json(ReportState(NOW + 2 * DAY, (PUBLIC_COMMENT, disclosed)), first_id=900),
    ]
    assert get_comments(*versions[:2]) == [(PUBLIC_COMMENT.text, False), (PRIVATE_COMMENT.text, True)]
    assert get_comments(*versions) == [(PUBLIC_COMMENT.text, False), ("Edited", True)]


@pytest.mark.parametrize("render", [render_bugzilla_xml, render_bugzilla_page])
def test_a_newer_lower_fidelity_version_makes_a_comment_private_or_withdraws_it(render):
    older = render_bugzilla_json(ReportState(NOW - DAY, (DESCRIPTION, PUBLIC_COMMENT)))
    hidden = ReportState(NOW, (DESCRIPTION, replace(PUBLIC_COMMENT, private=True)))
    assert get_comments(older, render(hidden)) == [(PUBLIC_COMMENT.text, True)]
    assert get_comments(older, render(ReportState(NOW, (DESCRIPTION,)))) == []


def test_a_cell_with_all_comments_is_private_if_one_of_them_is():
    version = render_jira_json(WITH_PRIVATE_COMMENT)
    version.report.partial = frozenset({"comments"})
    comments = get_comments(version, render_row(WITH_PRIVATE_COMMENT, join_comments=True))
    assert [body for body, private in comments if not private] == [PUBLIC_COMMENT.text]


def test_comments_with_equal_texts_or_times_stay_separate():
    all_comments = (
        TrackerComment(1, NOW, "Ping"),
        TrackerComment(2, NOW, "Ping"),
        TrackerComment(3, NOW + HOUR, "Ping", private=True),
    )
    state = ReportState(NOW + HOUR, all_comments)
    versions = render_jira_json(state), render_jira_xml(state), render_row(state, 1)
    assert get_comments(*versions) == [("Ping", False), ("Ping", False), ("Ping", True)]


@pytest.mark.parametrize(
    "visible_comments", [(replace(DESCRIPTION, private=True), PUBLIC_COMMENT), (PUBLIC_COMMENT,)]
)
def test_a_private_or_hidden_comment_zero_is_no_description_in_any_version(visible_comments):
    public = ReportState(
        NOW - DAY, (DESCRIPTION, PUBLIC_COMMENT), revisions=((0, "Steps", DESCRIPTION.text),)
    )
    newer_row = render_row(replace(public, updated_at=NOW + DAY))
    report = merge_versions(
        [render_bugzilla_json(public), render_bugzilla_xml(ReportState(NOW, visible_comments)), newer_row]
    )
    assert report.description == ""
    assert [(change.field, change.old, change.new) for change in report.changes] == [
        ("description", None, None)
    ]


def test_the_history_does_not_hold_the_text_of_comments():
    state = replace(WITH_PRIVATE_COMMENT, revisions=((2, "Old SECRET", PRIVATE_COMMENT.text),))
    changes = [
        merge_versions([render(state)]).changes[0] for render in (render_jira_json, render_bugzilla_json)
    ]
    assert [(change.field, change.old, change.new) for change in changes] == [
        ("Comment", None, None),
        ("comment_revision", None, None),
    ]


def test_visibility_is_known_if_any_copy_shows_it():
    comment = {"id": 701, "count": 1, "creation_time": PUBLIC_COMMENT.created_at.isoformat(), "text": "Seen"}
    unmarked = formats.parse_report_version(
        "bugzilla", SOURCE, encode_json(make_bugzilla_bug(comments=[comment]))
    )
    marked = render_bugzilla_page(ReportState(NOW, (PUBLIC_COMMENT,)))
    assert [comment.visibility_known for comment in merge_versions([unmarked]).comments] == [False]
    assert [comment.visibility_known for comment in merge_versions([unmarked, marked]).comments] == [True]


@pytest.mark.parametrize(("delay", "expected"), [(-DAY, (True, False)), (0 * DAY, (False, True))])
def test_a_presumed_restriction_yields_to_a_copy_that_is_not_older(delay, expected):
    presumed = render_jira_xml(ReportState(NOW, (PUBLIC_COMMENT,)))
    comment = msgspec.structs.replace(presumed.report.comments[0], private=True, visibility_known=False)
    presumed.report.comments = (comment,)
    (merged,) = merge_versions(
        [presumed, render_jira_json(ReportState(NOW + delay, (PUBLIC_COMMENT,)))]
    ).comments
    assert (merged.private, merged.visibility_known) == expected


def test_only_comments_that_no_tracker_format_has_are_of_unknown_visibility():
    later = ReportState(NOW + DAY, (PUBLIC_COMMENT, PRIVATE_COMMENT, TrackerComment(3, NOW + DAY, "Fixed")))
    comments = merge_versions([render_jira_json(WITH_PRIVATE_COMMENT), render_row(later)]).comments
    assert [comment.visibility_known for comment in comments] == [True, True, False]


ROWS = st.builds(
    partial,
    st.just(render_row),
    offset_hours=st.sampled_from([-12, -8, 0, 5.5, 9, 14]),
    omit=st.sets(st.sampled_from(["Created", "Updated", "Security Level", "Comment"]), max_size=2),
    join_comments=st.booleans(),
)
TRACKER_FORMATS = {
    "jira": [render_jira_json, render_jira_xml],
    "bugzilla": [render_bugzilla_json, render_bugzilla_xml, render_bugzilla_page],
}
HARVESTED_FORMATS = (render_jira_json, render_bugzilla_json, render_bugzilla_xml)
DELAYS = st.sampled_from([SECOND, 50 * SECOND, HOUR / 4, HOUR, 9 * HOUR, 2 * DAY])


@st.composite
def draw_states(draw, number, tracker):
    """Draw a report's successive states. Each text that is private or restricted in the last says SECRET."""
    restricted, private_description = draw(st.booleans()), tracker == "bugzilla" and draw(st.booleans())
    description = TrackerComment(0, CREATED_AT, "SECRET steps" if private_description else "Public steps")
    states = [
        ReportState(CREATED_AT, (description,), summary="SECRET" if restricted else "Hang", number=number)
    ]
    for index in range(1, draw(st.integers(2, 5))):
        state, is_secret = states[-1], draw(st.booleans())
        time = state.updated_at + draw(DELAYS)
        text = f"SECRET token {index}" if is_secret else f"Public remark {index}"
        comment = TrackerComment(index, time, text, private=is_secret and draw(st.booleans()))
        states.append(replace(state, updated_at=time, all_comments=(*state.all_comments, comment)))
    state, all_comments, revisions = states[-1], [], []
    for comment in state.all_comments:
        is_secret = "SECRET" in comment.text
        text = f"Reworded{comment.number} SECRET" if is_secret and draw(st.booleans()) else comment.text
        revisions += [(comment.number, comment.text, text)] * (text != comment.text)
        all_comments.append(replace(comment, text=text, private=is_secret))
    last = replace(state, all_comments=tuple(all_comments), revisions=tuple(revisions), restricted=restricted)
    return [*states, replace(last, updated_at=state.updated_at + draw(DELAYS))]


@st.composite
def draw_versions(draw, number=1):
    """Draw the last state of a report, and versions of any of its states. One shows what is private."""
    tracker = draw(st.sampled_from(list(TRACKER_FORMATS)))
    states, renderers = draw(draw_states(number, tracker)), st.sampled_from(TRACKER_FORMATS[tracker])
    versions = [draw(renderers)(states[-1])]
    for state in draw(st.lists(st.sampled_from(states), min_size=1, max_size=5)):
        render = draw(renderers | ROWS)
        if render in TRACKER_FORMATS[tracker] and not state.restricted and draw(st.booleans()):
            visible_comments = tuple(comment for comment in state.all_comments if not comment.private)
            state = replace(state, all_comments=visible_comments, revisions=())
        is_harvested = render in HARVESTED_FORMATS and draw(st.booleans())
        versions.append(render(state, state.updated_at + SECOND / 2) if is_harvested else render(state))
    return states[-1], draw(st.permutations(versions))


@settings(max_examples=150)
@given(draw_versions())
@pytest.mark.slow
def test_a_merge_has_each_public_comment_once_and_no_private_text_as_public(drawn):
    state, versions = drawn
    report = merge_versions(versions)
    assert report == merge_versions(versions[::-1])
    assert bool(report.restricted) == state.restricted
    assert report.description == ("" if state.all_comments[0].private else state.description)
    public_bodies = [comment.body.strip("*") for comment in report.comments if not comment.private]
    expected = [comment.text for comment in state.comments if not comment.private]
    if state.updated_at - state.all_comments[-1].created_at < 60 * SECOND:
        # A page has no seconds, so a version of the same minute without the comment may be the newer one.
        expected = [text for text in expected if text in public_bodies]
    assert sorted(public_bodies) == expected
    assert "SECRET" not in str(report.changes)


def read_tables(directory):
    return str([pq.read_table(path).to_pylist() for path in directory.rglob("*.parquet")])


@settings(max_examples=2)
@given(st.tuples(*(draw_versions(number) for number in range(1, 16))))
@pytest.mark.slow
def test_no_export_or_snapshot_holds_restricted_text(tmp_path_factory, drawn):
    directory = tmp_path_factory.mktemp("visibility")
    background = [
        make_report_version(msgspec.structs.replace(report, source="other"))
        for report in generate_reports(150)
    ]
    with Warehouse(directory / "warehouse").open_writer() as writer:
        for index in range(3):
            writer.write(version for _, versions in drawn for version in versions[index::3])
        writer.write(background)
    bugmill.export(directory / "warehouse", directory / "export", keep_names=True)
    bugmill.build("retrieval", directory / "warehouse", directory / "snapshot")
    for name in ("export", "snapshot"):
        assert "SECRET" not in read_tables(directory / name)
        exported_ids = pq.read_table(directory / name / "reports.parquet", filters=[("source", "=", SOURCE)])
        assert exported_ids.num_rows == sum(not state.restricted for state, _ in drawn)
