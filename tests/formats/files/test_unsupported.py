import pytest

from bugmill.formats import limits, markup
from tests.formats.samples import encode_json, make_bug_xml, make_bugzilla_bug, make_jira_issue, make_zip

JIRA_XML = (
    '<rss version="0.92">\n<channel>\n<item>\n<key>APP-1</key>\n<description/>\n</item></channel></rss>'
)
FEED_ITEM = "<item><title>[APP-1] Crash</title><description>Text</description></item>"
RECORD_LIMIT = 4096
LONG_TEXT = "x" * 3 * RECORD_LIMIT


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"This XML file has no style information.\n<!-- RSS -->\n{JIRA_XML}", "XML after other text"),
        (f"L'arbre du document.\n-<bugzilla>\n-{make_bug_xml()}</bugzilla>", "XML after other text"),
        (b"Fetching page 1\n" + encode_json({"issues": [make_jira_issue()]}), "JSON after other text"),
        (b"```json\n" + encode_json([{"id": 1, "title": "A"}]), "JSON after other text"),
        (b"HTTP/2 200\r\n\r\n" + encode_json(make_jira_issue()), "HTTP response"),
        (repr([make_bugzilla_bug()]), "repr()"),
        ('<html><body><table id="issuetable"></table></body></html>', "Jira's HTML"),
        ('<html><body><table class="bz_buglist"></table></body></html>', "Bugzilla's HTML bug list"),
        ("<html><title>Log in</title></html>", "not a bug but 'Log in'"),
        (f'<rss version="2.0"><channel>{FEED_ITEM * 3}</channel></rss>', "RSS feed"),
        ('<feed xmlns="http://www.w3.org/2005/Atom"></feed>', "Atom feed"),
        ("<entity-engine-xml></entity-engine-xml>", "Jira backup"),
        (b"%PDF-1.7\nDescription\n", "PDF"),
        (b"SQLite format 3\0", "database file"),
        (make_zip(**{"word/document.xml": "<w/>", "a.xml": "<a/>"}), "Word document"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_an_unsupported_format_is_named_in_one_problem(read_export, content, cause):
    result = read_export(content)
    assert result.reports == []
    assert [cause in problem for problem in result.problems] == [True]


@pytest.mark.parametrize("text", [JIRA_XML, '{"issues": [1]}'])
def test_a_table_that_quotes_an_export_is_not_rejected(read_export, text):
    cell = text.replace('"', '""')
    assert read_export(f'id,summary,description\n1,Crash,"{cell}"\n').reports[0].description == text


@pytest.mark.parametrize(
    "content",
    [
        encode_json([make_jira_issue(1), make_jira_issue(2)]),
        encode_json({"bugs": [make_bugzilla_bug()]}),
        JIRA_XML,
    ],
    ids=["jira", "bugzilla", "xml"],
)
def test_a_mapping_is_refused_once_for_a_file_that_is_not_a_table(read_export, content):
    result = read_export(content, mapping={"assignee": "reporter"})
    assert result.reports == []
    assert ["--map applies only to tables" in problem for problem in result.problems] == [True]


OVERSIZED_RECORDS = {
    "json table": b"\n".join(
        encode_json({"id": id, "title": text}) for id, text in [(1, "A"), (2, LONG_TEXT), (3, "C")]
    ),
    "json bugs": b"\n".join(
        map(
            encode_json, [make_bugzilla_bug(1), make_bugzilla_bug(2, summary=LONG_TEXT), make_bugzilla_bug(3)]
        )
    ),
    "csv line": f"id,title\n1,A\n2,{LONG_TEXT}\n3,C\n",
    "csv line that opens a quote": f'id,title\n1,A\n2,"{LONG_TEXT}\n8,""x""\n9,y"\n3,C\n',
    "csv cell of short lines": 'id,title\n1,A\n2,"' + "9,x\n" * RECORD_LIMIT + '"\n3,C\n',
    "xml": f"<bugzilla>{make_bug_xml(1)}{make_bug_xml(2, LONG_TEXT * 200)}{make_bug_xml(3)}</bugzilla>",
}


@pytest.mark.parametrize("name", OVERSIZED_RECORDS)
def test_only_the_oversized_record_is_refused(read_export, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", RECORD_LIMIT)
    monkeypatch.setattr(markup, "MAX_RECORD_BYTES", RECORD_LIMIT)
    result = read_export(OVERSIZED_RECORDS[name])
    assert [report.id for report in result.reports] == ["1", "3"]
    assert ["over the limit" in problem for problem in result.problems] == [True]
