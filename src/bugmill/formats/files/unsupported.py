"""Recognising formats that cannot be imported, so that the error names the format and the export to use."""

import re
from collections.abc import Collection, Mapping

from bugmill.errors import FormatError

_JIRA_ADVICE = "in Jira's issue search, use Export > CSV (all fields) or Export > XML"
_BUGZILLA_ADVICE = "use the CSV or XML link below the bug list"
EXPORT_ADVICE = "export the reports as CSV, XML or JSON"
_SPREADSHEET_ADVICE = "save it as .xlsx or CSV"
_DATABASE_ADVICE = "export the table of reports as CSV or JSON"

_FILE_SIGNATURES = {
    rb"\xd0\xcf\x11\xe0": f"an old or encrypted Excel file; {_SPREADSHEET_ADVICE}",
    rb"%PDF-": f"a PDF document; {EXPORT_ADVICE}",
    rb"\{\\rtf": f"an RTF document; {EXPORT_ADVICE}",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": f"an image; {EXPORT_ADVICE}",
    rb"SQLite format 3\0|.{8}DUCK.\0|PGDMP": f"a database file; {_DATABASE_ADVICE}",
    rb"-- (MySQL|MariaDB) dump|--\s+-- PostgreSQL database dump": f"an SQL dump; {_DATABASE_ADVICE}",
    rb".{3}\0\x07_id\0": "a BSON dump; convert it to JSON with bsondump or mongoexport",
    rb"ARROW1\0": "an Arrow or Feather file; save it as Parquet or CSV",
    rb"\x80[\x04\x05]\x95": "a Python pickle, which is never loaded; save it as Parquet, CSV or JSON",
    rb"\s*[\[{][\s\[{]*'\w+': ": "Python's repr() of the data, not JSON; write it with json.dump",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7-Zip or RAR archive; unpack it first",
    rb"version https://git-lfs": "a Git LFS pointer; download the file with git lfs pull",
    rb"(MIME-Version|Message-ID): |From: <Saved by": f"an e-mail or MHTML document; {EXPORT_ADVICE}",
}
_TEXT_SIGNATURES = {
    # Without a double quote before it, the markup cannot be inside a CSV cell that spans lines.
    rb"\s*[^<\"\s\[{][^<\"]{0,4096}(<[?!][^>]*>[\s-]*){0,9}"
    rb"(<rss[^>]*>[\s-]*<channel|<bugzilla[^>]*>[\s-]*<bug\b|<item>[\s-]*<title|<bug>[\s-]*<bug_id)": (
        "XML after other text, as when it is copied from a browser window, which loses the escaping of "
        "descriptions; download the XML export, or save the page as a file"
    ),
    rb"HTTP/[\d.]+ \d{3}": "an HTTP response with its headers; save only the response body",
    rb"[^\"{]{1,4096}\{\s*\"\w+\"\s*:": "JSON after other text, such as a comment; remove that text",
}
_XML_ROOTS = {
    b"feed": f"an Atom feed, which lacks most fields; {EXPORT_ADVICE}",
    b"rdf": f"Bugzilla's RDF bug list; {_BUGZILLA_ADVICE}",
    b"rdf:rdf": f"an RDF document; {EXPORT_ADVICE}",
    b"entity-engine-xml": f"a Jira backup; {_JIRA_ADVICE}",
    b"workbook": f"an Excel 2003 XML spreadsheet; {_SPREADSHEET_ADVICE}",
}
_HTML_SIGNATURES = {
    rb"""id=["']?issuetable|data-issue-?key=|name=["']ajs-|class=["']tableBorder""": (
        f"Jira's HTML, Excel or Word export, or a saved Jira page; {_JIRA_ADVICE}"
    ),
    rb"bz_buglist": f"Bugzilla's HTML bug list; {_BUGZILLA_ADVICE}",
}
_ZIP_MEMBERS = {
    "word/document.xml": f"a Word document; {EXPORT_ADVICE}",
    "xl/workbook.bin": f"a binary Excel workbook; {_SPREADSHEET_ADVICE}",
    "META-INF/manifest.xml": f"an OpenDocument file; {_SPREADSHEET_ADVICE}",
}


def check_file_signature(head: bytes) -> None:
    """Raise `FormatError` if the first bytes of a file are those of an unsupported format."""
    _check_signatures(head, _FILE_SIGNATURES)


def check_text_signature(head: bytes) -> None:
    """Raise `FormatError` if the UTF-8 text `head`, which has no clear table header, is another format."""
    _check_signatures(head, _TEXT_SIGNATURES)


def check_zip_members(member_names: Collection[str]) -> None:
    """Raise `FormatError` if a zip file is an office document rather than an archive."""
    for member_name, description in _ZIP_MEMBERS.items():
        if member_name in member_names:
            raise FormatError(f"it is {description}")


def check_rss_item(item: bytes) -> None:
    """Raise `FormatError` if `item` is a feed entry. Jira's XML export is also RSS, but has issue fields."""
    if not re.search(rb"<(key|summary)[\s>]", item):
        raise FormatError(f"it is an RSS feed, which lacks the issues' fields; {_JIRA_ADVICE}")


def describe_xml(root_tag: bytes) -> str:
    """Return the error message for an XML document with the unsupported, lowercase `root_tag`."""
    default = f"XML, but not an export of Jira or Bugzilla; {EXPORT_ADVICE}"
    return f"it is {_XML_ROOTS.get(root_tag, default)}"


def describe_html(body: bytes, title: str) -> str:
    """Return the error message for an HTML page that is not one of Bugzilla's bug or activity pages."""
    for pattern, description in _HTML_SIGNATURES.items():
        if re.search(pattern, body):
            return f"it is {description}"
    return f"the HTML page is not a bug but {title[:80]!r}; {EXPORT_ADVICE}"


def _check_signatures(head: bytes, signatures: Mapping[bytes, str]) -> None:
    for pattern, description in signatures.items():
        if re.match(pattern, head, re.DOTALL):
            raise FormatError(f"it is {description}")
