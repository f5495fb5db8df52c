from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import bugmill
from bugmill import formats
from bugmill.datasets.synthetic import generate_reports
from bugmill.formats.record import make_report_version
from bugmill.records import Comment
from bugmill.warehouse import Cursor, Warehouse, WriteCounts
from tests.formats.samples import encode_json, make_bugzilla_bug
from tests.warehouse.queries import query_rows
from tests.warehouse.writing import make_report, write_batches

START_TIME = datetime(2020, 1, 1, tzinfo=UTC)
TABLES = ("reports", "comments", "changes", "links", "people", "payloads")


def make_time(number):
    return START_TIME + timedelta(days=number)


def read_tables(path):
    return {table: query_rows(path, f"FROM {table} ORDER BY ALL") for table in TABLES}


def make_fetched_bug(fetched_at, **fields):
    return formats.parse_report_version(
        "bugzilla", "s", encode_json(make_bugzilla_bug(**fields)), fetched_at=fetched_at
    )


@pytest.mark.slow
def test_rewriting_and_reparsing_are_idempotent(tmp_path):
    reports = list(generate_reports(50))
    assert write_batches(tmp_path, reports) == [WriteCounts(added=50)]
    before = read_tables(tmp_path)
    assert write_batches(tmp_path, reports) == [WriteCounts(unchanged=50)]
    assert bugmill.reparse(tmp_path) == 50
    assert read_tables(tmp_path) == before
    assert all(before.values())


@pytest.mark.slow
def test_reparsing_in_batches_finds_versions_that_were_stored_far_apart(tmp_path, monkeypatch):
    monkeypatch.setattr("bugmill.warehouse.reparsing.REPARSE_BATCH_SIZE", 7)
    later = make_report(summary="B", updated_at=START_TIME + timedelta(days=1))
    write_batches(
        tmp_path, [make_report(description="Kept", updated_at=START_TIME)], generate_reports(30), [later]
    )
    before = read_tables(tmp_path)
    assert query_rows(tmp_path, "SELECT count(*) FROM payloads WHERE source = 's'") == [(2,)]
    assert bugmill.reparse(tmp_path) == 31
    assert read_tables(tmp_path) == before


def test_reparsing_applies_a_parser_fix(tmp_path, monkeypatch):
    write_batches(tmp_path, [make_report()])
    parse = formats.parse_payload
    monkeypatch.setattr(formats, "parse_payload", lambda payload: replace(parse(payload), summary="Better"))
    bugmill.reparse(tmp_path)
    assert query_rows(tmp_path, "SELECT summary FROM reports") == [("Better",)]


def test_an_older_or_sparser_version_erases_nothing(tmp_path):
    full = make_report(
        description="Text",
        status="Open",
        updated_at=make_time(2),
        comments=(Comment("1", "a", START_TIME, "x"),),
    )
    older = make_report(description="Old", priority="P1", updated_at=make_time(1), comments=())
    sparse = make_report(status="Closed", updated_at=make_time(3))
    write_batches(tmp_path, [full], [older], [sparse])
    assert query_rows(tmp_path, "SELECT description, priority, status FROM reports") == [
        ("Text", "P1", "Closed")
    ]
    assert query_rows(tmp_path, "SELECT body FROM comments") == [("x",)]
    assert query_rows(tmp_path, "SELECT has_comments FROM reports") == [(False,)]


def test_a_reopened_and_moved_report_loses_its_resolution_and_keeps_its_old_key(tmp_path):
    closed = make_report(key="A-1", resolution="Fixed", resolved_at=make_time(1), updated_at=make_time(1))
    write_batches(tmp_path, [make_report(key="B-1", resolution="", updated_at=make_time(2))], [closed])
    assert query_rows(tmp_path, "SELECT key, resolution, resolved_at FROM reports") == [("B-1", None, None)]
    assert query_rows(tmp_path, "SELECT key FROM report_keys ORDER BY key") == [("A-1",), ("B-1",)]


REPORTS = st.builds(
    make_report,
    id=st.sampled_from("12"),
    summary=st.sampled_from([None, "A", "B"]),
    resolution=st.sampled_from([None, "", "Fixed"]),
    updated_at=st.sampled_from([None, make_time(1), make_time(2)]),
    comments=st.sampled_from(
        [None, (), (Comment("1", "a", START_TIME, "x"),), (Comment("2", "b", make_time(1), "y"),)]
    ),
    partial=st.sampled_from([frozenset(), frozenset({"comments"})]),
)


@settings(max_examples=8)
@given(versions=st.lists(REPORTS, min_size=3, max_size=5), data=st.data())
@pytest.mark.slow
def test_tables_do_not_depend_on_write_order(tmp_path_factory, versions, data):
    single_batch_path, many_batches_path = tmp_path_factory.mktemp("a"), tmp_path_factory.mktemp("b")
    write_batches(single_batch_path, versions)
    write_batches(many_batches_path, *([version] for version in data.draw(st.permutations(versions))))
    assert read_tables(single_batch_path) == read_tables(many_batches_path)


def test_the_latest_fetch_wins_even_when_it_repeats_an_earlier_one(tmp_path):
    write_batches(
        tmp_path, *([make_fetched_bug(make_time(n), summary=summary)] for n, summary in enumerate("ABA"))
    )
    assert query_rows(tmp_path, "SELECT summary FROM reports") == [("A",)]


def test_a_later_fetch_wins_when_the_trackers_clock_goes_back(tmp_path):
    write_batches(
        tmp_path,
        [
            make_fetched_bug(make_time(99), last_change_time="2020-03-05T08:45:00Z", summary="Later"),
            make_fetched_bug(make_time(98)),
        ],
    )
    assert query_rows(tmp_path, "SELECT summary FROM reports") == [("Later",)]


def test_vanished_at_is_cleared_by_a_fetch_but_not_by_an_import(tmp_path):
    is_vanished_query = "SELECT vanished_at IS NOT NULL FROM reports"
    write_batches(tmp_path, [make_fetched_bug(make_time(1))])
    with Warehouse(tmp_path).open_writer() as writer:
        writer.mark_vanished("s", ["1"])
    write_batches(tmp_path, [make_fetched_bug(None, summary="Imported")])
    assert query_rows(tmp_path, is_vanished_query) == [(True,)]
    write_batches(tmp_path, [make_fetched_bug(datetime.now(UTC))])
    assert query_rows(tmp_path, is_vanished_query) == [(False,)]


def test_a_page_and_its_cursor_commit_together(tmp_path):
    with Warehouse(tmp_path).open_writer() as writer:
        writer.write([make_report_version(make_report(id="1"))], [Cursor("s", "all", {"after": 1})])
        with pytest.raises(TypeError):
            writer.write([make_report_version(make_report(id="2"))], [Cursor("s", "all", object())])
        assert Warehouse(tmp_path).read_cursors()["s", "all"] == {"after": 1}
    assert query_rows(tmp_path, "SELECT id FROM reports") == [("1",)]
