"""Suggestions for several reports: a list of keys, or the reports in files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bugmill.common import progress
from bugmill.deployment.read_errors import describe_empty_input
from bugmill.errors import FormatError, UsageError
from bugmill.formats.files import ImportSettings, ReadProblem, list_files
from bugmill.formats.files.reading import FileReader
from bugmill.models.rows import ReportAtCreation
from bugmill.records import ReportVersion
from bugmill.serving.options import SuggestionOptions
from bugmill.serving.service import SuggestionService
from bugmill.serving.suggestions import Suggestion
from bugmill.warehouse.merge import are_different_reports, merge_versions


@dataclass(frozen=True)
class SuggestionBatch:
    """The `suggestions` for several reports, and as `problems` the keys, files and rows that got none."""

    suggestions: tuple[Suggestion, ...]
    problems: tuple[ReadProblem, ...]

    @property
    def complete(self) -> bool:
        return not self.problems


def suggest_for_keys(
    run_path: str | Path, keys: Iterable[str], options: SuggestionOptions
) -> SuggestionBatch:
    """Return a suggestion or a problem for each distinct key of `keys`."""
    return _suggest_for_reports(run_path, list(dict.fromkeys(keys)), options, ())


def suggest_for_files(
    run_path: str | Path, paths: Sequence[Path], settings: ImportSettings, options: SuggestionOptions
) -> SuggestionBatch:
    """Return suggestions for the reports in `paths`, which are read as `import` does but not stored."""
    reports, read_problems = _read_reports(paths, settings)
    return _suggest_for_reports(run_path, reports, options, read_problems)


def _suggest_for_reports(
    run_path: str | Path,
    reports: Sequence[ReportAtCreation | str],
    options: SuggestionOptions,
    read_problems: Sequence[ReadProblem],
) -> SuggestionBatch:
    # One suggester answers all reports, so that a writer which starts meanwhile does not abort the batch.
    suggester = SuggestionService(run_path).get_suggester()
    suggestions, problems = [], list(read_problems)
    with progress.track_step("Suggesting", len(reports)) as step:
        for report in reports:
            try:
                suggestions.append(suggester.suggest(report, options))
            except UsageError as error:  # An unknown or ambiguous key.
                key = report if isinstance(report, str) else report.key
                problems.append(ReadProblem(f"report {key}", str(error).removesuffix(".")))
            step.advance()
    return SuggestionBatch(tuple(suggestions), tuple(problems))


def _read_reports(
    paths: Sequence[Path], settings: ImportSettings
) -> tuple[list[ReportAtCreation], list[ReadProblem]]:
    """Return each report in `paths` once, in file order, and what could not be read."""
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no file or directory {path}; check the path.")
    reader = FileReader()
    version_groups = _group_versions(reader.read_versions(list(list_files(paths, [])), settings))
    reports, problems = [], list(reader.problems)
    for merged in map(merge_versions, version_groups):
        fields = {name: getattr(merged, name, None) for name in ReportAtCreation.__slots__}
        report = ReportAtCreation.from_record(fields | {"key": merged.key or merged.id})
        if report.text.strip():
            reports.append(report)
        else:
            problems.append(ReadProblem(f"report {report.key}", "it has no summary or description"))
    if not reports:
        raise FormatError(describe_empty_input(problems))
    return reports, problems


def _group_versions(versions: Iterable[ReportVersion]) -> list[list[ReportVersion]]:
    """Return the `versions` of each report. Different reports that share an id get separate groups."""
    groups: list[list[ReportVersion]] = []
    latest_group_by_id: dict[tuple[str, str], list[ReportVersion]] = {}
    for version in versions:
        report_id = version.report.source, version.report.id
        group = latest_group_by_id.get(report_id)
        if group is None or are_different_reports(group[0].report, version.report):
            group = latest_group_by_id[report_id] = []
            groups.append(group)
        group.append(version)
    return groups
