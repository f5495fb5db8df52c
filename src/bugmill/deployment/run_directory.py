"""The layout of a run directory, and its lock."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bugmill.common.locking import get_lock_name, lock_directory, maintain_outputs
from bugmill.common.permissions import PRIVATE_DIRECTORY_MODE
from bugmill.errors import UsageError
from bugmill.warehouse import Warehouse

HASH_LENGTH = 12
"""The number of digits of a snapshot's hash in the directory name `TASK-HASH`."""

_JOB_NAME = "run"
_CHECKPOINT_PATTERN = f"*-{'[0-9a-f]' * HASH_LENGTH}/.*.checkpoint"


class RunDirectory:
    """The paths in the run directory at `path`. Models and results are grouped by their snapshot's name."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.warehouse_path = self.path / "warehouse"
        self.snapshots_path = self.path / "snapshots"
        self.histories_path = self.path / "histories"
        self.models_path = self.path / "models"
        self.results_path = self.path / "results"
        self.manifest_file = self.path / "current.json"
        self.report_file = self.path / "report.html"

    @property
    def _derived_paths(self) -> tuple[Path, ...]:
        """The entries that can be rebuilt from the warehouse."""
        directories = (self.snapshots_path, self.histories_path, self.models_path, self.results_path)
        return (*directories, self.manifest_file, self.report_file)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Create and lock the directory. If it is new and nothing is stored in it, it is removed again."""
        self._require_run_or_unused()
        is_new = not self.path.exists()
        with lock_directory(self.path, _JOB_NAME):
            try:
                yield
            finally:
                if is_new and all(entry.name == get_lock_name(_JOB_NAME) for entry in self.path.iterdir()):
                    shutil.rmtree(self.path, ignore_errors=True)

    @contextmanager
    def maintain_outputs(self) -> Iterator[None]:
        """Remove the temporary files of killed runs, and keep the outputs owner-only. Needs the lock."""
        names = [path.name for path in (*self._derived_paths, self.warehouse_path)]
        with maintain_outputs(self.path, [*names, get_lock_name(_JOB_NAME)]):
            yield

    def get_relative_path(self, path: Path) -> str:
        """Return `path` as the manifest stores it: relative to this directory, so that a run can be moved."""
        return path.relative_to(self.path).as_posix()

    def get_model_path(self, snapshot_path: Path, directory_name: str) -> Path:
        """Return the path of the model `directory_name` that is trained on `snapshot_path`."""
        return self.models_path / snapshot_path.name / directory_name

    def get_snapshot_path(self, model_path: Path) -> Path:
        """Return the path of the snapshot on which the model at `model_path` was trained."""
        return self.snapshots_path / model_path.parent.name

    def get_result_path(self, model_path: Path) -> Path:
        """Return the path of the result of the model at `model_path` on its own snapshot."""
        return self.results_path / model_path.parent.name / model_path.name

    def remove_checkpoints(self) -> None:
        """Remove all checkpoints. After training, those that remain belong to superseded snapshots."""
        for file in list(self.models_path.glob(_CHECKPOINT_PATTERN)):
            file.unlink()

    def _require_run_or_unused(self) -> None:
        warehouse_file = Warehouse(self.warehouse_path).file
        has_derived_files = any(path.exists() for path in self._derived_paths)
        if self.path.is_file() or (has_derived_files and not warehouse_file.is_file()):
            raise UsageError(
                f"{self.path} holds files that are not a run's, or {warehouse_file} was removed; "
                "choose a new directory, or restore that file."
            )


def create_private_directory(path: Path) -> None:
    """Create the directory `path`, owner-only, if it is missing."""
    path.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
