"""`bugmill stats`."""

from statistics import median
from typing import TYPE_CHECKING

from bugmill.cli.classify import print_mappings
from bugmill.cli.options import Json, Projects, Warehouse
from bugmill.cli.output import print_json, print_result, print_table

if TYPE_CHECKING:
    from bugmill.datasets.statistics import ProjectStats

_FIX_THRESHOLDS = (5, 10, 20)
_LISTED_DEVELOPER_COUNT = 3
_SIZE_HEADINGS = (
    "Project",
    "Span",
    "Components",
    "Issues",
    "A day",
    "Duplicates",
    "Share",
    "Median days to resolve",
)
_FIX_HEADINGS = (
    "Project",
    "Developers",
    "Fixes",
    "Median each",
    *(f"With {threshold}" for threshold in _FIX_THRESHOLDS),
    "Most fixes",
)


def run_command(warehouse: Warehouse, projects: Projects = None, as_json: Json = False) -> None:
    """Describe each project in a warehouse, who fixes its bugs, and what its names mean."""
    from bugmill.api.stats import stats

    rows = stats(warehouse, projects=projects)
    if as_json:
        print_json({"projects": list(rows), "mapping": rows.mapping})
        return
    has_several_sources = len({row.source for row in rows}) > 1
    names = [f"{row.project or '(none)'}{f' at {row.source}' if has_several_sources else ''}" for row in rows]
    print_table(
        _SIZE_HEADINGS, ((name, *_format_size_cells(row)) for name, row in zip(names, rows, strict=True))
    )
    if any(row.resolved_by_last_change for row in rows):
        print_result(
            "At most: some reports give no time of resolution, so the time of their last change is used."
        )
    print_result("")
    print_table(
        _FIX_HEADINGS,
        ((name, *_format_fix_cells(row.fixes_per_developer)) for name, row in zip(names, rows, strict=True)),
    )
    print_result("")
    print_mappings(rows.mapping)


def _format_size_cells(row: "ProjectStats") -> tuple[str | None, ...]:
    days = row.median_days_to_resolve
    return (
        f"{row.first_filed} to {row.last_filed}" if row.first_filed else None,
        f"{row.components:,}",
        f"{row.issues:,}",
        None if row.issues_per_day is None else f"{row.issues_per_day:,.1f}",
        f"{row.duplicates:,}",
        f"{row.duplicate_share:.1%}",
        None if days is None else f"{'at most ' if row.resolved_by_last_change else ''}{days:,.1f}",
    )


def _format_fix_cells(fix_counts: dict[str, int]) -> tuple[str | None, ...]:
    counts = fix_counts.values()
    return (
        f"{len(fix_counts):,}",
        f"{sum(counts):,}",
        f"{median(counts):g}" if fix_counts else None,
        *(f"{sum(count >= threshold for count in counts):,}" for threshold in _FIX_THRESHOLDS),
        ", ".join(
            f"{name} ({count:,})" for name, count in list(fix_counts.items())[:_LISTED_DEVELOPER_COUNT]
        ),
    )
