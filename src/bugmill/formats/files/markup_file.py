"""Jira's and Bugzilla's XML exports, and saved Bugzilla pages."""

import re
from collections.abc import Iterator
from functools import partial
from html import unescape

from bugmill.errors import FormatError
from bugmill.formats import markup
from bugmill.formats.bugzilla import activity_page, xml_export
from bugmill.formats.decoding import decode_text
from bugmill.formats.files import unsupported
from bugmill.formats.files.items import EMPTY_PAGE, MISSING_REPORT, ImportSettings, Item
from bugmill.formats.files.streams import CHUNK_BYTES, Stream
from bugmill.formats.limits import MAX_RECORD_BYTES
from bugmill.formats.sources import DEFAULT_SOURCE, make_source_name

_COMMENT = re.compile(rb"<!--.*?(-->|\Z)", re.DOTALL)
_ROOT_TAG = re.compile(rb"<([a-zA-Z][\w:.-]*)([^>]*)")
_URL_BASE = re.compile(rb"""urlbase=["']([^"']+)""")
_ISSUE_URL = re.compile(rb"<link>\s*([^<]+)/browse/")
_TITLE = re.compile(rb"<title[^>]{0,200}>([^<]*)", re.IGNORECASE)
_STUB_TITLES = ("Invalid Bug ID", "Missing Bug ID", "Access Denied")


def read_items(stream: Stream, path: str, settings: ImportSettings) -> Iterator[Item]:
    head = _COMMENT.sub(b"", stream.peek(CHUNK_BYTES))
    root = _ROOT_TAG.search(head)
    if b"<!ENTITY" in head[: root.start() if root else None]:
        raise FormatError(
            "it declares XML entities, which no tracker's export does and which are never expanded"
        )
    tag = root[1].lower() if root else b""
    if root and tag in (b"bugzilla", b"bug", b"bugs"):
        base_url = _URL_BASE.search(root[2])
        yield from _read_elements(stream, b"bug", path, settings, _make_source(base_url))
    elif tag in (b"rss", b"item"):
        yield from _read_elements(stream, b"item", path, settings, DEFAULT_SOURCE)
    elif tag in (b"html", b"head", b"meta", b"body", b"table", b"div"):
        yield _read_page(stream.read(MAX_RECORD_BYTES + 1), path, settings)
    else:
        raise FormatError(unsupported.describe_xml(tag))


def _make_source(url_match: re.Match[bytes] | None) -> str:
    return make_source_name(unescape(decode_text(url_match[1]))) if url_match else DEFAULT_SOURCE


def _read_elements(
    stream: Stream, tag: bytes, path: str, settings: ImportSettings, source: str
) -> Iterator[Item]:
    number = 0
    chunks = iter(partial(stream.read, 4 * CHUNK_BYTES), b"")
    for number, body in enumerate(markup.split_elements(chunks, tag), 1):
        location = f"{path}, report {number}"
        if tag == b"item":
            if number == 1:
                unsupported.check_rss_item(body)
            yield settings.parse_version("jira-xml", body, location, _make_source(_ISSUE_URL.search(body)))
        elif xml_export.get_bug_error(body):
            yield MISSING_REPORT
        else:
            yield settings.parse_version("bugzilla-xml", body, location, source)
    if not number:
        yield EMPTY_PAGE


def _read_page(body: bytes, path: str, settings: ImportSettings) -> Item:
    title_match = _TITLE.search(body)
    title = " ".join(unescape(decode_text(title_match[1])).split()) if title_match else ""
    if b"changeform" not in body:
        if activity_page.TITLE.search(title):
            return settings.parse_version("bugzilla-activity", body, path)
        if title.endswith(_STUB_TITLES) and b"error_msg" in body:
            return MISSING_REPORT
        raise FormatError(unsupported.describe_html(body, title))
    return settings.parse_version("bugzilla-page", body, path)
