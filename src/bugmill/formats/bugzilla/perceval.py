"""The `data` of an item from Perceval's `bugzilla` backend: a `<bug>` element as JSON, with its `activity`.

Perceval writes each child element as a list of objects, an attribute as a string, and text as `__text__`.
"""

import re
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import msgspec

from bugmill.formats.bugzilla import common_fields, xml_export
from bugmill.formats.decoding import decode_json
from bugmill.formats.options import ParseOptions
from bugmill.formats.times import parse_time
from bugmill.records import Change, Report

TEXT_MEMBER = "__text__"
_XML_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_MAX_ELEMENT_DEPTH = 3
"""The XML parser reads no deeper than `bug/long_desc/thetext`."""


class _Edit(msgspec.Struct, rename="pascal", gc=False):
    who: str | None = None
    when: str | None = None
    what: str = ""
    removed: str | None = None
    added: str | None = None


class _History(msgspec.Struct, gc=False):
    activity: list[_Edit] | None = None


_ELEMENT_DECODER = msgspec.json.Decoder(dict[str, Any])
_HISTORY_DECODER = msgspec.json.Decoder(_History)


def parse_report(body: bytes, source: str, options: ParseOptions) -> Report:
    bug = decode_json(body, _ELEMENT_DECODER)
    bug.pop("activity", None)
    report = xml_export.parse_report(_serialize_element("bug", bug, 1).encode(), source, options)
    activity = decode_json(body, _HISTORY_DECODER).activity
    if activity is not None:
        report.changes = tuple(sorted(_parse_changes(activity, options), key=lambda edit: edit.changed_at))
    return report


def _serialize_element(tag: str, element: dict[str, Any], depth: int) -> str:
    attributes = ""
    content = [escape(str(element.get(TEXT_MEMBER) or ""))]
    for name, value in element.items():
        if not _XML_NAME.fullmatch(name):
            continue
        if isinstance(value, str):
            attributes += f" {name}={quoteattr(value)}"
        elif isinstance(value, list) and depth < _MAX_ELEMENT_DEPTH:
            content += [
                _serialize_element(name, child, depth + 1) for child in value if isinstance(child, dict)
            ]
    return f"<{tag}{attributes}>{''.join(content)}</{tag}>"


def _parse_changes(activity: list[_Edit], options: ParseOptions) -> Iterator[Change]:
    for edit in activity:
        if changed_at := parse_time(edit.when, options):
            yield from common_fields.parse_changes(
                changed_at, edit.who, edit.what, edit.removed or "", edit.added or ""
            )
