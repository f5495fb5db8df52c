"""Finds the warehouse that a snapshot was built from.

A snapshot's bytes must not depend on a path, so `build` records the path in the user's state directory.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from bugmill.common import object_storage
from bugmill.common.permissions import PRIVATE_DIRECTORY_MODE
from bugmill.snapshot import Snapshot
from bugmill.warehouse import Warehouse

_RUN_SUBDIRECTORIES = ("snapshots", "histories")
_RUN_WAREHOUSE = "warehouse"


def record_warehouse(snapshot: Snapshot, warehouse: str | Path) -> None:
    """Record that `snapshot` was built from `warehouse`, unless the state directory is not writable."""
    with suppress(OSError, RuntimeError):  # `Path.home` raises RuntimeError for a user without one.
        for file in _list_record_files(snapshot):
            file.parent.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
            file.write_bytes(os.fsencode(Path(warehouse).resolve()))


def find_recorded_warehouse(snapshot: Snapshot) -> Path | None:
    """Return the warehouse that `build` recorded for `snapshot`, if it is still there."""
    for file in _list_record_files(snapshot):
        if file.is_file():
            warehouse = Path(os.fsdecode(file.read_bytes()))
            return warehouse if Warehouse(warehouse).file.is_file() else None
    return None


def find_run_warehouse(snapshot: Snapshot) -> Path | None:
    """If `snapshot` is inside a run, return the path of the run's warehouse, even if that is missing."""
    if object_storage.is_s3_path(snapshot.path):
        return None
    for path in (snapshot.path.resolve(), snapshot.path.absolute()):  # `snapshots` may be a symbolic link.
        run_directory = path.parent.parent
        has_run_files = any(
            (run_directory / name).exists() for name in ("current.json", _RUN_WAREHOUSE, ".run.lock")
        )
        if path.parent.name in _RUN_SUBDIRECTORIES and has_run_files:
            return run_directory / _RUN_WAREHOUSE
    return None


def _list_record_files(snapshot: Snapshot) -> list[Path]:
    """The first record is for the snapshot at its present location, and the second for any copy of it."""
    state_directory = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    location = snapshot.path if object_storage.is_s3_path(snapshot.path) else snapshot.path.resolve()
    keys = (snapshot.hash.encode() + os.fsencode(location), snapshot.hash.encode())
    return [state_directory / "bugmill/origins" / hashlib.sha256(key).hexdigest() for key in keys]
