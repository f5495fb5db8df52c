"""Reading and writing the table `payloads`, from which the other tables are derived."""

from collections import defaultdict
from collections.abc import Mapping

import zstandard
from duckdb import DuckDBPyConnection

from bugmill import formats
from bugmill.common.timestamps import assume_utc
from bugmill.records import ReportVersion
from bugmill.warehouse.batch import Batch
from bugmill.warehouse.keys import ReportId

VersionsByDigest = dict[bytes, ReportVersion]
"""One report's versions, by the hash of their payload's body."""

_SELECTED_PAYLOADS = "payloads SEMI JOIN incoming USING (source, report_id)"
_DELETE_QUERY = """
    DELETE FROM payloads USING incoming
    WHERE payloads.source = incoming.source AND payloads.report_id = incoming.report_id
        AND payloads.digest = incoming.digest"""


def read_stored_options(report_ids: Batch) -> dict[ReportId, dict[bytes, str]]:
    """Return the options of each stored payload of `report_ids`, by report and digest, in order of fetch."""
    options_by_report: dict[ReportId, dict[bytes, str]] = defaultdict(dict)
    query = (
        f"SELECT source, report_id, digest, options FROM {_SELECTED_PAYLOADS} ORDER BY fetched_at NULLS FIRST"
    )
    for source, id, digest, options in report_ids.execute(query):
        options_by_report[source, id][digest] = options
    return options_by_report


def read_versions(
    report_ids: Batch,
    excluded: Mapping[ReportId, VersionsByDigest] | None = None,
    row_range: tuple[int, int] | None = None,
) -> dict[ReportId, list[ReportVersion]]:
    """Parse the stored payloads of `report_ids`, except those with a digest in `excluded`.

    `row_range` has the first and last row id of these payloads, if known, and limits the table scan.
    """
    query = f"SELECT * REPLACE (fetched_at::TIMESTAMP AS fetched_at) FROM {_SELECTED_PAYLOADS}"
    if row_range:
        query += f" WHERE payloads.rowid BETWEEN {row_range[0]} AND {row_range[1]}"
    versions: dict[ReportId, list[ReportVersion]] = defaultdict(list)
    decompress = zstandard.ZstdDecompressor().decompress
    for source, id, digest, format, options, fetched_at, body in report_ids.execute(query):
        if excluded and digest in excluded.get((source, id), ()):
            continue
        version = formats.parse_report_version(
            format, source, decompress(body), options, fetched_at and assume_utc(fetched_at)
        )
        version.report.id = id
        versions[source, id].append(version)
    return versions


def write_payloads(
    connection: DuckDBPyConnection, versions: Mapping[ReportId, VersionsByDigest], *, may_exist: bool
) -> None:
    """Store the payloads of `versions`. With `may_exist`, they replace stored ones with the same digest."""
    entries = [
        (report_id, digest, version.payload)
        for report_id, versions_by_digest in versions.items()
        for digest, version in versions_by_digest.items()
    ]
    if not entries:
        return
    # One call for all, because each call releases the GIL and then waits to reacquire it.
    bodies = zstandard.ZstdCompressor(level=1).multi_compress_to_buffer(
        [payload.body for _, _, payload in entries]
    )
    rows = [
        (*report_id, digest, payload.format, payload.options, payload.fetched_at, bodies[index].tobytes())
        for index, (report_id, digest, payload) in enumerate(entries)
    ]
    batch = Batch(connection, "payloads", rows)
    if may_exist:
        batch.execute(_DELETE_QUERY)
    batch.insert()
