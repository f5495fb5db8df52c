"""Reading reports from files, for `import` and `suggest`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bugmill.common import progress
from bugmill.errors import UsageError
from bugmill.formats.files import ImportSettings, Item, ReadProblem, Skipped, TableColumns, read_file
from bugmill.formats.files.columns import resolve_field_name
from bugmill.formats.options import ParseOptions
from bugmill.records import ReportVersion

_SETTABLE_FIELDS = (
    *("project", "type", "status", "resolution", "priority", "severity"),
    *("components", "versions", "reporter", "assignee"),
)
_MAX_LISTED_PROBLEMS = 1000


def make_import_settings(
    source: str | None,
    mapping: Mapping[str, str],
    fixed: Mapping[str, str],
    encoding: str | None,
    timezone: str,
    date_format: str | None,
) -> ImportSettings:
    """Return the settings for these options of `import`. Raise `UsageError` if one is invalid."""
    try:
        ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UsageError(
            f"{timezone!r} is not a time zone; use a name such as Europe/Berlin or UTC."
        ) from None
    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        raise UsageError(f"{encoding!r} is not an encoding; use a name such as utf-8 or cp1251.") from None
    fixed_values = tuple(
        sorted((resolve_field_name(name, _SETTABLE_FIELDS), value) for name, value in fixed.items())
    )
    columns = {resolve_field_name(name): column for name, column in mapping.items()}
    return ImportSettings(
        source,
        columns,
        encoding,
        ParseOptions(zone=timezone, date_format=date_format, fixed_values=fixed_values),
    )


def group_tables(tables: Iterable[TableColumns]) -> list[TableColumns]:
    """Merge the tables that have the same columns for their fields, apart from Jira's issue link columns."""
    groups: dict[frozenset[tuple[str, ...]], list[TableColumns]] = defaultdict(list)
    for table in tables:
        key = frozenset((field, *columns) for field, columns in table.read.items() if field != "links")
        groups[key].append(table)
    merged = []
    for group in groups.values():
        read = dict(group[0].read)
        if link_columns := _merge_lists(table.read.get("links", []) for table in group):
            read["links"] = link_columns
        files = _merge_lists(table.files for table in group)
        merged.append(TableColumns(files, read, _merge_lists(table.ignored for table in group)))
    return merged


def _merge_lists(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(lists)))


def _contains_table(files: Iterable[Path], settings: ImportSettings) -> bool:
    """Return whether one of `files` has a table that `settings.mapping` fits.

    Each file is read up to its first table; a mapping rejects any other format at its first report.
    """
    for file in files:
        if file.is_fifo():  # A pipe can be read only once, so it is assumed to be the table.
            return True
        if any(isinstance(item, TableColumns) for item in read_file(file, settings, lambda size: None)):
            return True
    return False


class FileReader:
    """Yields the report versions in files, and collects their other items in its attributes."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self.problems: list[ReadProblem] = []
        self.tables: list[TableColumns] = []
        self.version_count = self.problem_count = 0

    def read_versions(
        self, files: Sequence[Path | Skipped], settings: ImportSettings
    ) -> Iterator[ReportVersion]:
        sizes = {
            file: file.stat().st_size if file.exists() else 0 for file in files if isinstance(file, Path)
        }
        is_single_pipe = len(sizes) == 1 and next(iter(sizes)).is_fifo()
        if settings.mapping and not is_single_pipe:
            settings = replace(settings, has_mapped_table=_contains_table(sizes, settings))
        with progress.track_step("Importing", sum(sizes.values())) as step:
            for file in files:
                if isinstance(file, Skipped):
                    self.skipped[file.kind] += 1
                    continue
                # A table is read more than once, so a file's progress is capped at its size.
                end = step.done + sizes[file]
                items = read_file(file, settings, lambda size: step.advance(min(size, end - step.done)))  # noqa: B023
                yield from self._collect_items(items)

    def _collect_items(self, items: Iterable[Item]) -> Iterator[ReportVersion]:
        for item in items:
            if isinstance(item, ReportVersion):
                self.version_count += 1
                yield item
            elif isinstance(item, Skipped):
                self.skipped[item.kind] += 1
            elif isinstance(item, TableColumns):
                self.tables.append(item)
            else:
                self.problem_count += 1
                if len(self.problems) < _MAX_LISTED_PROBLEMS:
                    self.problems.append(item)
