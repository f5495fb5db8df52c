"""XML and HTML parsing that never expands an entity or fetches a resource."""

import re
import sys
from collections.abc import Iterable, Iterator

from lxml import etree, html

from bugmill.errors import FormatError
from bugmill.formats.decoding import decode_text
from bugmill.formats.limits import MAX_RECORD_BYTES

Element = etree._Element
HtmlElement = html.HtmlElement

# Trackers pass through control characters that XML forbids, raw or as references.
_FORBIDDEN_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CHARACTER_REFERENCE = re.compile(r"&#(x[0-9a-fA-F]{1,8}|[0-9]{1,8});")
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"
_SURROGATES = range(0xD800, 0xE000)
_MAX_TAG_BYTES = 256
_BLOCK_TAGS = ("p", "div", "br", "li", "tr", "pre", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6")


def split_elements(chunks: Iterable[bytes], tag: bytes) -> Iterator[bytes]:
    """Yield the bytes of each `tag` element without parsing, so that a malformed one affects no other.

    An element over `MAX_RECORD_BYTES` may be truncated, but stays over that limit for the caller to reject.
    """
    start_tag, end_tag = re.compile(rb"<%b[\s>]" % tag), re.compile(rb"</%b\s*>" % tag)
    buffer = b""
    for chunk in chunks:
        search_start = max(0, len(buffer) - _MAX_TAG_BYTES)
        buffer += chunk
        position = 0
        for end in end_tag.finditer(buffer, search_start):
            if start := start_tag.search(buffer, position, end.start()):
                yield buffer[start.start() : end.end()]
            position = end.end()
        buffer = buffer[position:]
        if len(buffer) > MAX_RECORD_BYTES + _MAX_TAG_BYTES:
            start = start_tag.search(buffer)
            buffer = buffer[start.start() if start else -_MAX_TAG_BYTES :]
            buffer = buffer[:MAX_RECORD_BYTES] + buffer[MAX_RECORD_BYTES:][-_MAX_TAG_BYTES:]
    if start_tag.search(buffer):
        raise FormatError("the XML is cut short")


def parse_xml(body: bytes) -> Element:
    """Parse `body`, replacing the characters that XML forbids. Raise `FormatError` if it is malformed."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
    try:
        return etree.fromstring(body, parser)
    except etree.XMLSyntaxError:
        pass
    sanitized = _CHARACTER_REFERENCE.sub(_sanitize_reference, _sanitize_text(body))
    try:
        return etree.fromstring(sanitized.encode(), parser)
    except etree.XMLSyntaxError as error:
        raise FormatError(f"the XML is broken ({error.msg})") from error


def parse_html(body: bytes) -> HtmlElement:
    try:
        parser = html.HTMLParser(encoding="utf-8", huge_tree=True)
        return html.document_fromstring(_sanitize_text(body).encode(), parser)
    except etree.LxmlError as error:
        raise FormatError(f"the page cannot be read ({error})") from error


def get_normalized_text(element: Element | None) -> str:
    """Return all the text in `element`, with whitespace collapsed to single spaces."""
    return "" if element is None else " ".join("".join(element.itertext()).split())


def convert_html_to_text(markup: str) -> str:
    """Return the text of the HTML fragment `markup`, with a line break after each block element."""
    if "<" not in markup and "&" not in markup:
        return markup.strip()
    page = parse_html(b"<body>%b</body>" % markup.encode())
    for block in page.iter(*_BLOCK_TAGS):
        if not (block.tail or "").startswith("\n"):
            block.tail = "\n" + (block.tail or "")
    return page.text_content().strip()


def _sanitize_text(body: bytes) -> str:
    return _FORBIDDEN_CHARACTER.sub(_REPLACEMENT, decode_text(body))


def _sanitize_reference(match: re.Match[str]) -> str:
    code_point = int(match[1][1:], 16) if match[1][0] == "x" else int(match[1])
    is_valid = code_point <= sys.maxunicode and code_point not in _SURROGATES
    return match[0] if is_valid and not _FORBIDDEN_CHARACTER.match(chr(code_point)) else _REPLACEMENT
