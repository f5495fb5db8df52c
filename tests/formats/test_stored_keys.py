"""The JSON keys and format names that warehouses store. A failure here means that a migration is needed."""

from datetime import UTC, datetime

import msgspec

from bugmill import formats
from bugmill.formats.options import ParseOptions, decode_options
from bugmill.formats.record import make_report_version
from bugmill.formats.row import Row
from bugmill.records import Change, Comment, Link, Person, Report, Term


def test_format_names_are_stable():
    expected = (
        "record jira bugzilla jira-xml bugzilla-xml perceval-bugzilla bugzilla-page bugzilla-activity row"
    )
    assert formats.FORMATS.keys() >= set(expected.split())


def test_parse_options_encode_to_the_stored_text():
    options = ParseOptions("Asia/Tokyo", "%Y", "dmy", (("type", "Bug"),), (("id", "No"),), ",")
    expected = (
        '{"zone":"Asia/Tokyo","date_format":"%Y","date_order":"dmy","fixed":[["type","Bug"]],'
        '"columns":[["id","No"]],"thousands_separator":","}'
    )
    assert (options.encode(), decode_options(expected)) == (expected, options)
    assert ParseOptions().encode() == ""


def test_a_row_encodes_to_the_stored_text():
    assert msgspec.json.encode(Row("1", [("title", "A")])) == b'{"id":"1","cells":[["title","A"]]}'


def test_a_record_payload_has_the_stored_keys():
    report = Report(
        source="site",
        id="1",
        comments=(Comment("1", None, None, "Text"),),
        changes=(Change(datetime(2020, 1, 1, tzinfo=UTC), None, "status", None, "Open"),),
        links=(Link("blocks", True, "2", None),),
        people=(Person("dev01"),),
        terms=(Term("status", "Open"),),
    )
    payload = make_report_version(report).payload
    record = msgspec.json.decode(payload.body)
    assert " ".join(record) == (
        "source id key project type summary description status resolution priority severity components "
        "versions reporter assignee created_at updated_at resolved_at restricted comments changes links "
        "people terms former_keys partial"
    )
    assert [" ".join(record[name][0]) for name in ("comments", "changes", "links", "people", "terms")] == [
        "id author created_at body private visibility_known",
        "changed_at author field old new link_target",
        "type outward target_id target_key",
        "login account_id display_name is_bot",
        "field name id category from_history",
    ]
    assert formats.parse_payload(payload) == report
