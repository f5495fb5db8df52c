"""Importing exported reports into a warehouse."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from bugmill.common.filesystem import Paths, to_path_list
from bugmill.common.timestamps import compute_future_limit
from bugmill.errors import UsageError
from bugmill.formats.files import ImportSettings, ReadProblem, Skipped, TableColumns, list_files
from bugmill.formats.files.reading import FileReader, group_tables
from bugmill.formats.row import TIME_FIELDS
from bugmill.formats.sources import DEFAULT_SOURCE
from bugmill.records import ReportVersion
from bugmill.warehouse import Warehouse
from bugmill.warehouse.ingestion.stored_identities import apply_stored_identities
from bugmill.warehouse.loading import LoadCounts, load_versions
from bugmill.warehouse.perceval_rows import merge_perceval_rows


@dataclass(frozen=True)
class FutureDate:
    """A report whose `field` holds a `time` more than a day after the import."""

    source: str
    key: str
    field: str
    time: datetime


@dataclass(frozen=True)
class ImportResult:
    """What an import did. A report counts once, however many of its versions were read."""

    copies: int
    """The number of versions read. Overlapping exports hold a report more than once."""
    added: int
    updated: int
    unchanged: int
    waiting: int
    """Reports that have only comments, history or links so far. These are kept for a later import."""
    sources: list[str]
    skipped: dict[str, int]
    failed: int
    problems: list[ReadProblem]
    """The first 1,000 of the files and rows that failed."""
    tables: list[TableColumns] = field(default_factory=list)
    """The columns that were read and ignored. Tables with the same fields share one entry."""
    future_dated: list[FutureDate] = field(default_factory=list)
    """One entry for each report that has a date in the future. These reports are stored."""

    @property
    def complete(self) -> bool:
        return not self.failed


def import_files(
    paths: Paths, warehouse: str | Path, settings: ImportSettings, ignore: Sequence[Path] = ()
) -> ImportResult:
    """Read `paths` into `warehouse`, without searching the directories in `ignore`."""
    files = _find_exports(paths, [Path(warehouse), *ignore])
    reader, recorder = FileReader(), _VersionRecorder()
    versions = reader.read_versions(files, replace(settings, rejects_sparse_tables=True))
    counts = LoadCounts()
    # The warehouse is not created unless there is a report to store.
    if (first := next(versions, None)) is not None:
        with Warehouse(warehouse).open_writer() as writer, writer.transaction() as connection:
            versions = apply_stored_identities(connection, first, versions, keep_source=bool(settings.source))
            checked_source = None if settings.source else DEFAULT_SOURCE
            counts = load_versions(writer, recorder.record_versions(versions), checked_source)
            merge_perceval_rows(writer)
    return ImportResult(
        reader.version_count,
        *counts,
        sources=sorted(recorder.sources),
        skipped=dict(reader.skipped),
        failed=reader.problem_count,
        problems=reader.problems,
        tables=group_tables(reader.tables),
        future_dated=list(recorder.future_dates.values()),
    )


def _find_exports(paths: Paths, ignored: Sequence[Path]) -> list[Path | Skipped]:
    """Return the files in `paths`. Raise `UsageError` if none of them can be an export."""
    path_list = [Path(path) for path in to_path_list(paths)]
    if not path_list:
        raise UsageError("`paths` is empty; give a file or directory to import.")
    if len(path_list) == 1 and not path_list[0].exists():
        raise UsageError(f"There is no file or directory {path_list[0]}; check the path.")
    files = list(list_files(path_list, ignored))
    if not any(isinstance(file, Path) for file in files):
        raise UsageError(f"There are no exports in {', '.join(map(str, path_list))}; check the path.")
    return files


class _VersionRecorder:
    """Collects the sources and future dates of the versions that are passed to the warehouse."""

    def __init__(self) -> None:
        self.sources: set[str] = set()
        self.future_dates: dict[tuple[str, str], FutureDate] = {}
        """Each report's first future date, by source and id."""

    def record_versions(self, versions: Iterable[ReportVersion]) -> Iterator[ReportVersion]:
        limit = compute_future_limit()
        for version in versions:
            report = version.report
            self.sources.add(report.source)
            for name in TIME_FIELDS:
                if (time := getattr(report, name)) and time > limit:
                    future_date = FutureDate(report.source, report.key or report.id, name, time)
                    self.future_dates.setdefault((report.source, report.id), future_date)
            yield version
