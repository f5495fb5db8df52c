"""`bugmill.suggest`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bugmill.common.filesystem import Paths, to_path_list
from bugmill.errors import UsageError
from bugmill.formats.files.reading import make_import_settings
from bugmill.serving.batch import SuggestionBatch, suggest_for_files, suggest_for_keys
from bugmill.serving.options import DEFAULT_TOP, SuggestionOptions
from bugmill.serving.service import SuggestionService
from bugmill.serving.suggestions import Suggestion


def suggest(
    run: str | Path,
    *,
    summary: str | None = None,
    description: str | None = None,
    reporter: str | None = None,
    component: Sequence[str] | str | None = None,
    project: str | None = None,
    type: str | None = None,
    priority: str | None = None,
    key: str | int | Sequence[str | int] | None = None,
    file: Paths | None = None,
    top: int = DEFAULT_TOP,
    others: bool = False,
    precision: float | None = None,
    unavailable: Iterable[str] | str = (),
    map: Mapping[str, str] | None = None,
    set: Mapping[str, str] | None = None,
    encoding: str | None = None,
    timezone: str = "UTC",
    date_format: str | None = None,
) -> Suggestion | SuggestionBatch:
    """Suggest the fixers, components and duplicates of a report, with a run's deployed models.

    Give exactly one of: `summary` or `description` with any other fields, `key`, or `file`. For a report with
    a creation time, only earlier events are used. Each call loads the models; an `Advisor` keeps them loaded.

    Args:
        run: The run directory.
        summary: A new report's summary.
        description: Its description.
        reporter: Its reporter's login or display name.
        component: Its component or components.
        project: Its project.
        type: Its type.
        priority: Its priority.
        key: The key of one of the run's reports, or a list of keys.
        file: Files or directories of reports, in any format that `import_` reads.
        top: The number of fixers and duplicates to list, from 1 to 50.
        others: Whether to exclude the reporter from the fixers.
        precision: The precision that a `confident` first fixer must reach on held-out reports. Default: 0.8.
        unavailable: People who are never suggested.
        map: As for `import_`, with `file`.
        set: As for `import_`, with `file`.
        encoding: As for `import_`, with `file`.
        timezone: As for `import_`, with `file`.
        date_format: As for `import_`, with `file`.

    Returns:
        One suggestion. For `file` or a list of keys, a batch with `suggestions`, `problems` and `complete`.

    Raises:
        UsageError: An argument is invalid, `run` is not a run directory, or a single `key` is unknown.
        FormatError: A file of the run is damaged, or `file` holds no readable report.
        BugmillError: The run has no deployed model, or its warehouse cannot be read.
    """
    fields = {
        "summary": summary,
        "description": description,
        "reporter": reporter,
        "components": component,
        "project": project,
        "type": type,
        "priority": priority,
    }
    has_fields = any(fields.values())
    if [has_fields, key is not None, bool(file)].count(True) != 1 or (
        has_fields and not (summary or description)
    ):
        raise UsageError("Give one of these: --summary with any other fields, --key, or --file.")
    if not file and (map or set or encoding or date_format):
        raise UsageError("--map, --set, --encoding and --date-format apply only to --file.")
    options = SuggestionOptions.create(top, others, precision, unavailable)
    if file:
        settings = make_import_settings(None, map or {}, set or {}, encoding, timezone, date_format)
        return suggest_for_files(run, [Path(path) for path in to_path_list(file)], settings, options)
    if isinstance(key, Iterable) and not isinstance(key, str):
        return suggest_for_keys(run, [str(item) for item in key], options)
    return SuggestionService(run).get_suggester().suggest(fields if has_fields else str(key), options)
