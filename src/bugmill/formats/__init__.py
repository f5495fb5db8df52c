"""Pure parsers from bytes to records, shared by the crawler and by import.

A payload format is a module with `parse_report(body, source, options)` and an entry in `FORMATS`. Warehouses
store the format names, so these never change. `files/` splits whole files into payloads.
"""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from pkgutil import resolve_name
from typing import NamedTuple

from bugmill.errors import FormatError
from bugmill.formats.options import ParseOptions, decode_options
from bugmill.records import Payload, Report, ReportVersion

_Parser = Callable[[bytes, str, ParseOptions], Report]


class PayloadFormat(NamedTuple):
    module: str
    fidelity: int
    """A rank of how losslessly the format records a report. It breaks ties between equally new versions."""


FORMATS = {
    "record": PayloadFormat("record", 3),
    "jira": PayloadFormat("jira.rest", 3),
    "bugzilla": PayloadFormat("bugzilla.rest", 3),
    "jira-xml": PayloadFormat("jira.xml_export", 2),
    "bugzilla-xml": PayloadFormat("bugzilla.xml_export", 2),
    "perceval-bugzilla": PayloadFormat("bugzilla.perceval", 2),
    "bugzilla-page": PayloadFormat("bugzilla.bug_page", 1),
    "bugzilla-activity": PayloadFormat("bugzilla.activity_page", 1),
    "row": PayloadFormat("row", 0),
}


def parse_payload(payload: Payload) -> Report:
    """Return the report in `payload`. Raise `FormatError` if it is malformed."""
    options = decode_options(payload.options)
    report = _load_parser(payload.format)(payload.body, payload.source, options)
    for field, value in options.fixed_values:
        setattr(report, field, (value,) if field in ("components", "versions") else value)
    return report


def parse_report_version(
    format: str, source: str, body: bytes, options: str = "", fetched_at: datetime | None = None
) -> ReportVersion:
    """Return the payload with these attributes, together with its parsed report."""
    payload = Payload(format, source, body, options, fetched_at)
    return ReportVersion(payload, parse_payload(payload))


@cache
def _load_parser(format: str) -> _Parser:
    if format not in FORMATS:
        raise FormatError(f"The payload format {format!r} is from a newer bugmill; upgrade bugmill.")
    parser: _Parser = resolve_name(f"{__name__}.{FORMATS[format].module}:parse_report")
    return parser
