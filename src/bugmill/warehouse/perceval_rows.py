"""Merging the empty reports that release 0.3.0 made from Perceval's Bugzilla items into the real bugs.

That release stored each item as a table row under a content id. The row lacks the tracker's URL and the
boundaries of its lists, so it cannot become the bug. It does have the bug's id and creation time, which
identify the bug once it is imported again or harvested.
"""

from contextlib import suppress
from itertools import batched

import msgspec
import zstandard

from bugmill.errors import FormatError
from bugmill.formats.options import decode_options
from bugmill.formats.row import Row
from bugmill.formats.times import parse_time
from bugmill.warehouse.batch import Batch
from bugmill.warehouse.writer import REPARSE_BATCH_SIZE, Writer

_ID_COLUMN, _CREATION_TIME_COLUMN = "bug_id.__text__", "creation_ts.__text__"
_ROWS_QUERY = """
    SELECT source, report_id, options, body FROM payloads
    WHERE format = 'row' AND contains(options, '["description","__text__"]')"""
_MATCHES_QUERY = """
    SELECT incoming.source, incoming.report_id, min(reports.source), bug_id
    FROM incoming JOIN reports ON reports.id = bug_id AND reports.created_at = incoming.created_at
    WHERE (reports.source, reports.id) <> (incoming.source, incoming.report_id)
    GROUP BY ALL HAVING count(DISTINCT reports.source) = 1"""
_MOVE_QUERY = """
    UPDATE payloads SET source = new_source, report_id = new_id FROM incoming
    WHERE payloads.source = incoming.source AND payloads.report_id = incoming.report_id"""


def merge_perceval_rows(writer: Writer) -> None:
    """Make each such row an old version of the one stored bug with its id and creation time, if any."""
    with writer.transaction() as connection:
        decompress = zstandard.ZstdDecompressor().decompress
        identities = []
        for source, report_id, options, body in connection.execute(_ROWS_QUERY).fetchall():
            cells = dict(msgspec.json.decode(decompress(body), type=Row).cells)
            with suppress(KeyError, FormatError):  # The row cannot be identified, and stays as it is.
                created_at = parse_time(cells[_CREATION_TIME_COLUMN], decode_options(options))
                identities.append((source, report_id, cells[_ID_COLUMN], created_at))
        if moves := Batch(connection, "bug_identities", identities).execute(_MATCHES_QUERY):
            Batch(connection, "payload_moves", moves).execute(_MOVE_QUERY)
            report_ids = sorted({report_id for move in moves for report_id in (move[:2], move[2:])})
            for batch in batched(report_ids, REPARSE_BATCH_SIZE):
                writer.reparse_reports(batch)
