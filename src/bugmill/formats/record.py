"""`records.Report` as JSON: the payload format of reports that come from a program, not a tracker."""

import msgspec

from bugmill.formats.decoding import decode_json
from bugmill.formats.options import ParseOptions
from bugmill.records import Payload, Report, ReportVersion

_DECODER = msgspec.json.Decoder(Report)
_ENCODER = msgspec.json.Encoder(order="deterministic")


def make_report_version(report: Report) -> ReportVersion:
    """Return `report` with a payload in the format `record`."""
    return ReportVersion(Payload("record", report.source, _ENCODER.encode(report)), report)


def parse_report(body: bytes, source: str, options: ParseOptions) -> Report:
    report = decode_json(body, _DECODER)
    report.source = source
    return report
