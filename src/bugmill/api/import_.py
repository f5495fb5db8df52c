"""`bugmill.import_`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bugmill.common.filesystem import Paths
from bugmill.formats.files.reading import make_import_settings
from bugmill.warehouse.ingestion.importing import ImportResult, import_files


def import_(
    paths: Paths,
    warehouse: str | Path,
    *,
    source: str | None = None,
    map: Mapping[str, str] | None = None,
    set: Mapping[str, str] | None = None,
    encoding: str | None = None,
    timezone: str = "UTC",
    date_format: str | None = None,
    ignore: Sequence[Path] = (),
) -> ImportResult:
    """Import exported reports into a warehouse. Each file's format is detected from its content.

    Args:
        paths: A file, directory or archive, or a list of them.
        warehouse: The warehouse directory. It is created if it does not exist.
        source: The source to store the reports under. Default: the tracker that a file names, or `import`.
        map: The table column for each field, where its name is not recognized.
        set: A constant value for each of these fields, in every report.
        encoding: The encoding of text that is neither Unicode nor Windows-1252.
        timezone: The IANA time zone of times that have none.
        date_format: A `strptime` pattern for the dates.
        ignore: Directories that are not searched.

    Returns:
        The counts of reports, the columns read, and the files and rows that failed. The rest is imported.

    Raises:
        UsageError: An argument is invalid, or `paths` has no export.
        BugmillError: Two different reports have one id, or another process is writing to `warehouse`.
    """
    settings = make_import_settings(source, map or {}, set or {}, encoding, timezone, date_format)
    return import_files(paths, warehouse, settings, ignore)
