from datetime import UTC, datetime

from bugmill import formats
from bugmill.records import Link
from tests.formats.samples import FileContents, encode_json, make_bug_xml, make_bugzilla_bug


def parse_bug(bug):
    return formats.parse_report_version("bugzilla", "site", encode_json(bug)).report


def make_comment(count, text, **members):
    return {
        "id": 50 + count,
        "count": count,
        "text": text,
        "creation_time": "2020-03-01T09:00:00Z",
        **members,
    }


def test_rest_parser_reads_fields_links_and_restrictions():
    report = parse_bug(make_bugzilla_bug(dupe_of=7, blocks=[8], component=["A", "B"], groups=["security"]))
    assert (report.key, report.project, report.priority, report.components) == ("1", "Editor", "", ("A", "B"))
    assert report.links == (Link("duplicate", True, "7", "7"), Link("blocks", True, "8", "8"))
    assert report.restricted


def test_only_a_public_comment_zero_is_the_description():
    assert (
        parse_bug(
            make_bugzilla_bug(comments=[make_comment(0, "Steps"), make_comment(1, "Fixed")])
        ).description
        == "Steps"
    )
    assert parse_bug(make_bugzilla_bug(comments=[make_comment(1, "Fixed")])).description == ""
    report = parse_bug(make_bugzilla_bug(comments=[make_comment(0, "Secret", is_private=True)]))
    assert (report.description, report.comments[0].private) == ("", True)


def test_an_unnumbered_late_comment_is_not_the_description(read_export):
    late_comment = "<who>dev01</who><bug_when>2020-03-04 01:00:00 -0800</bug_when><thetext>Fixed</thetext>"
    (report,) = read_export(make_bug_xml(extra=f"<long_desc>{late_comment}</long_desc>")).reports
    assert (report.description, report.comments[0].body) == ("", "Fixed")


def test_xml_parser_replaces_forbidden_bytes_and_reports_malformed_bugs(read_export):
    bugs = [
        make_bug_xml(1, "a\0b&#1;c"),
        make_bug_xml(2, "caf@"),
        make_bug_xml(3, "<oops>"),
        '<bug error="NotFound"></bug>',
    ]
    document = f'<bugzilla urlbase="https://bugs.example.org/">{"".join(bugs)}</bugzilla>'
    result = read_export(document.encode().replace(b"@", b"\xe9"))
    assert [report.summary for report in result.reports] == ["a\ufffdb\ufffdc", "café"]
    assert result.reports[0].source == "bugs.example.org"
    assert result.reports[0].created_at == datetime(2020, 3, 1, 9, tzinfo=UTC)
    assert result.skipped == ["stubs for missing reports"]
    assert ["report 3: the XML is broken" in problem for problem in result.problems] == [True]


def test_truncated_xml_gives_its_complete_bugs_and_a_problem(read_export):
    result = read_export(f"<bugzilla>{make_bug_xml(1)}{make_bug_xml(2)[:-9]}")
    assert [report.id for report in result.reports] == ["1"]
    assert "cut short" in result.problems[0]


def test_a_real_servers_json_xml_and_pages_agree(shared):
    def read_recorded_bug(name):
        return next(
            report
            for report in FileContents(shared / "bugzilla-recordings" / name).reports
            if report.id == "2000001"
        )

    def get_fields(report):
        minute = report.created_at.replace(second=0)
        return report.summary, report.project, report.status, report.components, report.severity, minute

    def get_changes(report):
        known = ("summary", "component", "status", "resolution")
        return [
            (change.changed_at, change.field, change.old, change.new)
            for change in report.changes
            if change.field in known
        ]

    rest, xml, page = (
        read_recorded_bug("rest_bug.json"),
        read_recorded_bug("xml_bulk_anon.xml"),
        read_recorded_bug("show_bug_rich.html"),
    )
    assert get_fields(rest) == get_fields(xml) == get_fields(page)
    assert read_recorded_bug("rest_comments_bulk.json").description == xml.description == page.description
    assert (
        get_changes(read_recorded_bug("rest_history_bulk.json"))
        == get_changes(read_recorded_bug("activity_rich.html"))
        != []
    )


def test_error_pages_are_skipped_but_a_login_page_is_a_problem(shared):
    for name in ("show_bug_missing.html", "show_bug_private.html", "rest_err_private.json"):
        assert FileContents(shared / "bugzilla-recordings" / name).skipped == ["stubs for missing reports"]
    assert FileContents(shared / "bugzilla-recordings/requirelogin_xml.html").problems


def test_xml_whose_comments_are_all_hidden_has_an_empty_description(read_export):
    (hidden,) = read_export(
        make_bug_xml(extra="<comment_sort_order>oldest_to_newest</comment_sort_order>")
    ).reports
    (not_requested,) = read_export(make_bug_xml()).reports
    assert (hidden.description, hidden.comments) == ("", ())
    assert (not_requested.description, not_requested.comments) == (None, None)
