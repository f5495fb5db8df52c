"""Finding the files of a paper's datasets, and building the snapshots that do not exist yet."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from bugmill.common.temporary import create_temporary_directory
from bugmill.datasets.publishing import build_snapshot
from bugmill.datasets.recipe import load_recipe
from bugmill.errors import BugmillError, FormatError, NotEnoughDataError, UsageError
from bugmill.experiments.reproduction.plan import Plan
from bugmill.experiments.reproduction.protocol import PAPER_CONDITION, Dataset, SnapshotKey
from bugmill.formats.files import list_files
from bugmill.formats.files.reading import make_import_settings
from bugmill.snapshot import MANIFEST_FILE, Snapshot, compute_file_hash
from bugmill.warehouse.ingestion.importing import import_files

_REPEATABLE_SPLITS = ("kfold", "random")
_DIRECTORY_HASH_LENGTH = 8
_IGNORED_NAME_PARTS = re.compile(r"\(\d+\)|[\W_]")
"""Punctuation, and the (1) that a browser appends to a second download."""
_ADVICE = re.compile(r"; (?![^()]*\)).*|\. [^.]*--[a-z].*", re.DOTALL)
"""The end of an error message, from a semicolon outside parentheses or from a sentence with an option."""
_OPTION_DASHES = re.compile(r"(?<![\w-])--(?=[a-z])")


@dataclass
class PreparedDatasets:
    files: dict[str, list[Path]]
    """The files of each dataset that has any."""
    snapshots: dict[SnapshotKey, Snapshot] = field(default_factory=dict)
    missing_reasons: dict[SnapshotKey, str] = field(default_factory=dict)
    """Why a snapshot of a supplied file could not be built."""
    problems: list[str] = field(default_factory=list)
    """An error message for each dataset whose files cannot be used."""


def find_dataset_files(plan: Plan, data_directory: Path, output_directory: Path) -> dict[str, list[Path]]:
    """Return the files of each dataset that has any under `data_directory`, outside `output_directory`."""
    if not data_directory.exists():
        raise UsageError(f"There is no directory {data_directory}; `data` must contain the authors' files.")
    candidates = [file for file in list_files([data_directory], [output_directory]) if isinstance(file, Path)]
    candidates.sort(key=lambda file: (len(file.parts), len(file.name)))
    datasets = plan.protocol.datasets
    files_by_dataset = {
        name: files for name, dataset in datasets.items() if (files := _match_files(dataset, candidates))
    }
    selected_names = dict.fromkeys(experiment.dataset for experiment in plan.list_experiments())
    if not selected_names.keys() & files_by_dataset.keys():
        expected = ", ".join(datasets[name].file_names[0] for name in selected_names)
        raise UsageError(f"{data_directory} has no file named like {expected}; put the authors' files there.")
    return files_by_dataset


def _match_files(dataset: Dataset, candidates: Sequence[Path]) -> list[Path]:
    """Return the first of `candidates` with an accepted name, and its matching siblings if `multipart`."""
    is_match = str.startswith if dataset.multipart else str.__eq__
    for expected_name in map(_normalize_file_name, dataset.file_names):
        matches = [file for file in candidates if is_match(_normalize_file_name(file.name), expected_name)]
        if matches and dataset.multipart:
            return sorted(file for file in matches if file.parent == matches[0].parent)
        if matches:
            return matches[:1]
    return []


def _normalize_file_name(name: str) -> str:
    return _IGNORED_NAME_PARTS.sub("", name.partition(".")[0].lower())


def format_file_names(files: Sequence[Path]) -> str:
    return files[0].name if len(files) == 1 else f"{files[0].name} and {len(files) - 1} more"


def remove_advice(message: str) -> str:
    """Return an error `message` of `import` or `build` without advice on those commands' options."""
    return _OPTION_DASHES.sub("", _ADVICE.sub("", message)).removesuffix(".") + "."


def prepare_datasets(plan: Plan, files: dict[str, list[Path]], snapshots_directory: Path) -> PreparedDatasets:
    """Build the snapshots that `plan` needs and `snapshots_directory` lacks, from each dataset's `files`."""
    prepared = PreparedDatasets(files)
    keys_by_dataset: dict[str, list[SnapshotKey]] = {}
    for key in dict.fromkeys(experiment.snapshot_key for experiment in plan.list_experiments()):
        if key.dataset in files:
            keys_by_dataset.setdefault(key.dataset, []).append(key)
    snapshots_directory.mkdir(exist_ok=True)
    for name, keys in keys_by_dataset.items():
        try:
            _prepare_dataset(plan, keys, snapshots_directory, prepared)
        except BugmillError as error:
            problem = f"{format_file_names(files[name])} cannot be used: {remove_advice(str(error))}"
            prepared.problems.append(problem)
            prepared.missing_reasons |= {key: problem for key in keys if key not in prepared.snapshots}
    return prepared


def _prepare_dataset(
    plan: Plan, keys: Sequence[SnapshotKey], snapshots_directory: Path, prepared: PreparedDatasets
) -> None:
    """Add the snapshots `keys`, which are of one dataset, to `prepared`."""
    dataset, files = plan.protocol.datasets[keys[0].dataset], prepared.files[keys[0].dataset]
    file_hashes = [compute_file_hash(file) for file in files]
    with create_temporary_directory(snapshots_directory) as temporary_directory:
        import_once = cache(partial(_import_dataset, dataset, files, temporary_directory / "warehouse"))
        for key in keys:
            alternatives = _list_build_alternatives(plan, key)
            path = snapshots_directory / _compute_snapshot_name(key, dataset, file_hashes, alternatives)
            try:
                prepared.snapshots[key] = _open_or_build(plan.protocol.task, path, alternatives, import_once)
            except NotEnoughDataError as error:
                if key.condition == PAPER_CONDITION:
                    raise
                prepared.missing_reasons[key] = remove_advice(str(error))


def _list_build_alternatives(plan: Plan, key: SnapshotKey) -> list[dict[str, Any]]:
    """Return the build options of the snapshot `key`, followed by those of its dataset's fallback, if any."""
    alternatives = [plan.protocol.get_build_options(key)]
    if fallback := plan.protocol.datasets[key.dataset].fallback:
        alternatives.append(alternatives[0] | fallback.build_options)
    return [
        options | {"repeats": plan.repeats} if options["split"] in _REPEATABLE_SPLITS else options
        for options in alternatives
    ]


def _compute_snapshot_name(
    key: SnapshotKey, dataset: Dataset, file_hashes: list[str], alternatives: list[dict[str, Any]]
) -> str:
    """Return the name of a snapshot's directory. Any change here makes stored reproductions build again."""
    import_options = {"map": dataset.column_map, "set": dataset.fixed_values}
    used_import_options = {name: value for name, value in import_options.items() if value}
    content = json.dumps([file_hashes, used_import_options, alternatives], sort_keys=True, default=str)
    digest = hashlib.sha256(content.encode()).hexdigest()[:_DIRECTORY_HASH_LENGTH]
    return f"{key.dataset}-{key.condition}-{digest}"


def _import_dataset(dataset: Dataset, files: list[Path], warehouse_path: Path) -> Path:
    """Import `files` into a new warehouse, and return `warehouse_path`."""
    source = encoding = date_format = None  # Each is detected from the files.
    settings = make_import_settings(
        source, dataset.column_map, dataset.fixed_values, encoding, "UTC", date_format
    )
    result = import_files(files, warehouse_path, settings)
    if result.problems:
        raise FormatError(f"{result.problems[0].where}: {result.problems[0].message}.")
    if not result.copies:
        raise FormatError("it contains no reports.")
    return warehouse_path


def _open_or_build(
    task: str, path: Path, alternatives: Sequence[dict[str, Any]], get_warehouse: Callable[[], Path]
) -> Snapshot:
    """Return the snapshot at `path`, built with the first of `alternatives` for which the data suffices."""
    if (path / MANIFEST_FILE).is_file():
        return Snapshot.open(path)
    overrides = dict(alternatives[0])
    recipe = load_recipe(overrides.pop("recipe"), task, **overrides)
    try:
        return build_snapshot(recipe, get_warehouse(), path)
    except NotEnoughDataError:
        if len(alternatives) == 1:
            raise
    return _open_or_build(task, path, alternatives[1:], get_warehouse)


def get_fallback_note(plan: Plan, key: SnapshotKey, snapshot: Snapshot) -> str | None:
    """Return the note of the dataset's fallback if `snapshot` was built with that, else None."""
    fallback = plan.protocol.datasets[key.dataset].fallback
    is_planned_split = snapshot.manifest["recipe"]["split"] == plan.protocol.get_build_options(key)["split"]
    return fallback.note if fallback and not is_planned_split else None
