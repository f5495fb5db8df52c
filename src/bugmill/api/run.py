"""`bugmill.run`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from bugmill.common.filesystem import Paths
from bugmill.deployment.collection import HarvestOptions, Inputs
from bugmill.deployment.pipeline import RunResult, execute_run
from bugmill.deployment.plan import Plan
from bugmill.deployment.run_directory import RunDirectory
from bugmill.formats.files.reading import make_import_settings


def run(
    inputs: Paths,
    out: str | Path,
    *,
    projects: Sequence[str] | None = None,
    types: Sequence[str] | None = None,
    split: str | None = None,
    min_fixes: int | None = None,
    epochs: int | None = None,
    device: str | None = None,
    seed: int = 0,
    encoder: str | None = None,
    link: str | None = None,
    since: str | None = None,
    ignore_robots: bool = False,
    ca_file: str | Path | None = None,
    source: str | None = None,
    map: Mapping[str, str] | None = None,
    set: Mapping[str, str] | None = None,
    encoding: str | None = None,
    timezone: str = "UTC",
    date_format: str | None = None,
) -> RunResult:
    """Collect reports, build snapshots, train, evaluate and deploy models, and write `report.html`.

    Calling it again collects new reports and repeats only the work that they affect. A new model replaces the
    deployed one only if it is no worse. A task with too little data is skipped, and the result says why.

    Args:
        inputs: Tracker URLs to harvest, and files or directories to import.
        out: The run directory.
        projects: The projects to harvest and to build snapshots from. Default: all.
        types: The report types in the triage snapshot. Default: bugs.
        split: `time`, the default, or `random`.
        min_fixes: The fewest fixes that make a person a triage class.
        epochs: The maximum number of epochs of a neural network.
        device: `cpu`, `cuda` or `cuda:N`. Default: CUDA if it is available.
        seed: The seed for snapshots and training.
        encoder: The sentence encoder, or `none`. If the default cannot be downloaded, the run continues
            without one and adds a warning. Any other unavailable encoder is an error.
        link: The template of a report's URL, with `{key}` in it, for files that name no tracker. Later runs
            reuse it, and an empty string removes it.
        since: As for `harvest`.
        ignore_robots: As for `harvest`.
        ca_file: As for `harvest`.
        source: As for `import_`.
        map: As for `import_`.
        set: As for `import_`.
        encoding: As for `import_`.
        timezone: As for `import_`.
        date_format: As for `import_`.

    Returns:
        The `report` path, the results of the `tasks`, what was `harvested` and `imported`, the models
        `in_use`, and `warnings`. `complete` is false if reports are missing or no task had enough data.

    Raises:
        UsageError: An argument is invalid, or `out` holds other files or a demo.
        FormatError: No report can be read, the warehouse is damaged, or a stored format is too new.
        BugmillError: Another run holds the lock on `out`, or a tracker, library or encoder is unavailable.
    """
    parsed_inputs = Inputs.parse(inputs)
    plan = Plan(
        projects=[projects] if isinstance(projects, str) else projects,
        types=types,
        split=split,
        min_fixes=min_fixes,
        epochs=epochs,
        device=device,
        seed=seed,
        encoder=encoder,
        link=link,
    )
    harvest_options = HarvestOptions(since, ignore_robots, ca_file)
    create_import_settings = partial(
        make_import_settings, source, map or {}, set or {}, encoding, timezone, date_format
    )
    return execute_run(RunDirectory(out), parsed_inputs, plan, harvest_options, create_import_settings)
