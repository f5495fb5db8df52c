from datetime import UTC, datetime

from bugmill.formats.jira import xml_export
from bugmill.formats.options import ParseOptions
from bugmill.records import Link, Term
from tests.formats.samples import JIRA_URL, encode_json, make_jira_issue

XML_ITEM = f"""<item><link>{JIRA_URL}/browse/APP-1</link><key id="1001">APP-1</key><summary>Crash</summary>
<description>&lt;p&gt;One &amp;amp; two&lt;/p&gt;&lt;p&gt;Three&lt;/p&gt;</description>
<resolution id="-1">Unresolved</resolution><assignee username="-1">Unassigned</assignee>
<reporter username="user01">User</reporter><created>Sun, 1 Mar 2020 10:00:00 +0100</created>
<comments><comment id="3" author="dev01" created="Mon, 2 Mar 2020 10:00:00 +0000"
rolelevel="Staff">Hm</comment>
</comments><issuelinks><issuelinktype><name>Duplicate</name><inwardlinks><issuelink>
<issuekey id="1002">APP-2</issuekey></issuelink></inwardlinks></issuelinktype></issuelinks></item>"""


def test_the_xml_export_names_the_same_source_and_report(read_export):
    (report,) = read_export(f"<!-- note --><rss><channel>{XML_ITEM}</channel></rss>").reports
    (from_json,) = read_export(encode_json(make_jira_issue())).reports
    assert (
        (report.source, report.id) == (from_json.source, from_json.id) == ("jira.example.org/tracker", "1001")
    )
    assert (report.description, report.resolution, report.assignee) == ("One & two\nThree", "", "")
    assert report.created_at == datetime(2020, 3, 1, 9, tzinfo=UTC)
    assert report.comments[0].private
    assert report.links == (Link("duplicate", False, "1002", "APP-2"),)


def test_xml_export_has_terms():
    item = b"""<item><key id="1">APP-1</key><type id="1">Error</type><status id="6">Cerrada</status>
    <statusCategory id="3" key="done"/><resolution id="-1">Sin resolver</resolution>
    <component>Core</component><issuelinks><issuelinktype><name>Copia</name>
    <outwardlinks description="duplica"><issuelink><issuekey>APP-2</issuekey></issuelink></outwardlinks>
    </issuelinktype></issuelinks></item>"""
    report = xml_export.parse_report(item, "site", ParseOptions())
    assert report.links == (Link("copia", True, None, "APP-2"),)
    assert report.terms == (
        Term("type", "Error", "1"),
        Term("status", "Cerrada", "6", "done"),
        Term("component", "Core"),
        Term("link", "Copia", "copia"),
        Term("link", "duplica", "copia"),
    )
