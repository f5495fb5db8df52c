"""A run's manifest, `current.json`: the deployed models, their history snapshots and the run's results.

The file is replaced atomically and names only complete directories, so a reader needs no lock.
`manifest_format` defines its keys.
"""

from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Self

import msgspec

from bugmill.common.filesystem import read_format_version, write_private_file
from bugmill.common.format_versions import require_readable_version
from bugmill.deployment.manifest_format import decode_manifest, encode_manifest, is_truncated_header
from bugmill.deployment.run_directory import RunDirectory
from bugmill.errors import FormatError, UsageError

FORMAT_VERSION = 1
REBUILD_ADVICE = "To rebuild a run's files, repeat the `bugmill run` or `bugmill demo` that created it."
ALL_SOURCES = "*"
"""The key in `links` of the URL template given with `--link`."""


@dataclass(frozen=True)
class DeployedModel:
    """The `model` that serves a task, and the newest trained `candidate`, as paths in the run directory.

    `candidate_mrr` and `earlier_mrr` compare the candidate with the previously deployed model on the same
    number of `reports`, on which neither was trained. `reason` explains the decision.
    `has_default_weights` is true if `model` was created without training labels.
    """

    model: str
    candidate: str
    reason: str
    reports: int = 0
    candidate_mrr: float | None = None
    earlier_mrr: float | None = None
    has_default_weights: bool = False


@dataclass(frozen=True)
class ProjectStatistics:
    """Counts of a project's public reports, and their `first` and `last` creation dates."""

    source: str
    project: str | None
    reports: int
    first: date | None
    last: date | None
    fixed: int
    duplicates: int
    with_history: int


@dataclass(frozen=True)
class ModelScores:
    """A model's test `metrics`, from 0 to 1. `others` has them for reports not fixed by their reporter."""

    model: str
    about: str
    metrics: dict[str, float | None]
    others: dict[str, float | None] | None


@dataclass(frozen=True)
class TaskSummary:
    """The test scores of a task's newest models. `missing` says why the task, or a model, has no result."""

    task: str
    title: str
    question: str
    headings: dict[str, str]
    scores: list[ModelScores]
    notes: list[str]
    missing: dict[str, str]


@dataclass(frozen=True)
class DeploymentManifest:
    """The content of `current.json`.

    It names no people, because a report can become restricted after the file is written.
    """

    format_version: int = FORMAT_VERSION
    updated_at: datetime | None = field(default=None, compare=False)
    selected_projects: list[str] = field(default_factory=list)
    histories: dict[str, str] = field(default_factory=dict)
    """By task, the relative path of the snapshot from which the deployed model reads earlier reports."""
    models: dict[str, DeployedModel] = field(default_factory=dict)
    """By task."""
    missing: dict[str, str] = field(default_factory=dict)
    """By task, why it cannot be served."""
    warnings: list[str] = field(default_factory=list)
    projects: list[ProjectStatistics] = field(default_factory=list)
    results: list[TaskSummary] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    """By source, or under `ALL_SOURCES`, the template of a report's URL with the placeholder `{key}`."""

    @classmethod
    def find_in_run(cls, run_path: Path) -> Self | None:
        """Return the manifest of the run at `run_path`, or None if it is missing or must be rebuilt.

        Raises `FormatError` for a newer format, and for a file that bugmill did not write.
        """
        file = RunDirectory(run_path).manifest_file
        if not file.is_file():
            return None
        version = read_format_version(file)
        require_readable_version(file, "run", version, FORMAT_VERSION)
        content = file.read_bytes()
        if not version and not is_truncated_header(content):
            raise FormatError(f"{file} is damaged or is not a run's; remove it and repeat the `bugmill run`.")
        try:
            return msgspec.convert(decode_manifest(content), cls)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None

    @classmethod
    def read(cls, run_path: Path) -> Self:
        """Return the manifest of the run at `run_path`, or raise an error that says why there is none."""
        if manifest := cls.find_in_run(run_path):
            return manifest
        run = RunDirectory(run_path)
        if run.manifest_file.is_file():
            raise FormatError(f"{run.manifest_file} is damaged. {REBUILD_ADVICE}")
        if not run.warehouse_path.is_dir():
            raise UsageError(
                f"{run_path} is not a run directory; create one with `bugmill run` or `bugmill demo`."
            )
        if run.report_file.is_file():
            raise FormatError(f"{run.manifest_file} is missing. {REBUILD_ADVICE}")
        raise FormatError(f"No run has finished in {run_path} yet; wait for it, or start it again.")

    def write(self, run_path: Path) -> None:
        """Store this manifest in the run at `run_path`, unless it is unchanged. The caller holds the lock."""
        file = RunDirectory(run_path).manifest_file
        stored = self.find_in_run(run_path)
        # Bytes are compared, so that obsolete keys in the file are removed.
        if stored and self._encode_json(stored.updated_at) == file.read_bytes():
            return
        write_private_file(file, self._encode_json(datetime.now(UTC).replace(microsecond=0)))

    def _encode_json(self, updated_at: datetime | None) -> bytes:
        return encode_manifest(asdict(replace(self, updated_at=updated_at)))
