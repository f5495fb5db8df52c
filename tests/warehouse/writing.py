"""Writing report records to a test warehouse."""

from bugmill.formats.record import make_report_version
from bugmill.records import Report
from bugmill.warehouse import Warehouse


def make_report(**fields):
    return Report(**{"source": "s", "id": "1", "summary": "A", **fields})


def write_batches(path, *batches):
    with Warehouse(path).open_writer() as writer:
        return [
            writer.write(make_report_version(item) if isinstance(item, Report) else item for item in batch)
            for batch in batches
        ]
