"""Builds a snapshot in a workspace, and publishes it to a directory or to S3."""

import hashlib
import shutil
from pathlib import Path

from bugmill.common import object_storage, progress
from bugmill.common.filesystem import require_local_path, require_replaceable, write_directory_atomically
from bugmill.datasets.builder import write_snapshot
from bugmill.datasets.card import CARD_FILE
from bugmill.datasets.manifest import is_same_snapshot
from bugmill.datasets.origins import record_warehouse
from bugmill.datasets.recipe import Recipe
from bugmill.datasets.workspace import open_workspace
from bugmill.errors import UsageError
from bugmill.snapshot import MANIFEST_FILE, Snapshot, compute_file_hash

_HASH_PREFIX_LENGTH = 12


def build_snapshot(recipe: Recipe, warehouse: Path, out: Path, *, name_by_content: bool = False) -> Snapshot:
    """Build the snapshot of `recipe` in `out`, or with `name_by_content` in `out/<task>-<hash prefix>`."""
    if is_remote := object_storage.is_s3_path(out):
        object_storage.list_objects(out)  # Fail on wrong credentials or a missing bucket before the build.
    elif name_by_content:
        require_local_path(out)
    else:
        require_replaceable(out, MANIFEST_FILE)
    with open_workspace(near=None if is_remote else out) as workspace:
        draft = workspace.directory / "snapshot"
        draft.mkdir()
        snapshot_hash = write_snapshot(workspace, warehouse, recipe, draft)["hash"]
        target = out / f"{recipe.task}-{snapshot_hash[:_HASH_PREFIX_LENGTH]}" if name_by_content else out
        if is_remote:
            _upload_snapshot(Snapshot.open(draft), target)
        else:
            install_snapshot(draft, target, snapshot_hash)
    snapshot = Snapshot.open(target)
    record_warehouse(snapshot, warehouse)
    return snapshot


def install_snapshot(draft: Path, target: Path, snapshot_hash: str) -> None:
    """Move the snapshot in `draft`, whose hash is `snapshot_hash`, to `target`, unless it is there intact.

    Raises `UsageError` if `target` holds a different snapshot.
    """
    keeps_metadata = False
    if (target / MANIFEST_FILE).is_file():
        existing = _open_same_snapshot(target, Snapshot.open(draft))
        if _is_intact(existing):
            return
        keeps_metadata = existing.hash != snapshot_hash
    with write_directory_atomically(target, MANIFEST_FILE) as directory:
        for entry in draft.iterdir():
            shutil.move(entry, directory)
        if keeps_metadata:  # Models refer to the hash that an earlier release gave the snapshot.
            for name in (MANIFEST_FILE, CARD_FILE):
                if (target / name).is_file():
                    shutil.copyfile(target / name, directory / name)


def _is_intact(snapshot: Snapshot) -> bool:
    return all(
        (snapshot.path / name).is_file() and compute_file_hash(snapshot.path / name) == entry["sha256"]
        for name, entry in snapshot.manifest["files"].items()
    )


def _open_same_snapshot(target: Path, draft: Snapshot) -> Snapshot:
    existing = Snapshot.open(target)
    if not is_same_snapshot(existing.manifest, draft.manifest):
        raise UsageError(
            f"{existing.location} holds a different snapshot, and snapshots are immutable; choose a new path."
        )
    return existing


def _upload_snapshot(draft: Snapshot, target: Path) -> None:
    """Upload the files that `target` lacks. The manifest goes last, so a partial upload is no snapshot."""
    remote_names = object_storage.list_objects(target)
    files = [file for file in sorted(draft.path.rglob("*")) if file.is_file() and file.name != MANIFEST_FILE]
    hashes = {file.relative_to(draft.path).as_posix(): compute_file_hash(file) for file in files}
    intact_names = set()
    if MANIFEST_FILE in remote_names:
        existing = _open_same_snapshot(target, draft)
        intact_names = remote_names - existing.manifest["files"].keys()
        if existing.hash != draft.hash:  # An earlier release's snapshot gains no file.
            intact_names |= hashes.keys() - existing.manifest["files"].keys()
    for name in (remote_names - intact_names) & hashes.keys():
        if hashlib.sha256(object_storage.read_object(target / name) or b"").hexdigest() == hashes[name]:
            intact_names.add(name)
    if MANIFEST_FILE not in remote_names and remote_names - intact_names:
        raise UsageError(
            f"{object_storage.format_path(target)} already holds other files; choose a new or empty prefix."
        )
    missing_names = [name for name in (*hashes, MANIFEST_FILE) if name not in intact_names]
    with progress.track_step("Uploading", len(missing_names)) as step:
        for name in missing_names:
            object_storage.upload_file(draft.path / name, target / name)
            step.advance()
