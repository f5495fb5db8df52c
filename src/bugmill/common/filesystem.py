"""Atomic output of files and directories, which never replaces a user's own files.

An output directory has a marker: a JSON file, such as `model.json`, that is written last and identifies it.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bugmill.common.permissions import restrict_outputs, restrict_tree
from bugmill.common.temporary import create_temporary_directory
from bugmill.errors import UsageError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
"""One path or several."""

_MARKER_KEYS = {"task", "notes"}
"""Every marker has these keys. The file name is not enough: many tools write a `metrics.json`."""
_INCOMPLETE_MARKER = json.dumps({"task": None, "notes": ["This output is incomplete; write it again."]})
_URL_SCHEME = re.compile(r"[A-Za-z][\w+.-]+:")
_FORMAT_VERSION = re.compile(rb'"format_version":\s*(\d{1,9})')


def require_local_path(target: Path) -> None:
    """Raise `UsageError` if `target` is a URL, which would otherwise become a directory named `s3:`."""
    if target.parts and _URL_SCHEME.fullmatch(target.parts[0]):
        raise UsageError(
            "Only a snapshot can be stored at a URL, and only at an s3:// one; give a local directory."
        )


def choose_staging_parent(target: Path) -> Path:
    """Return the nearest existing ancestor of `target` if it is writable, else the temporary directory."""
    ancestor = next(directory for directory in (*target.resolve().parents, Path.cwd()) if directory.is_dir())
    return ancestor if os.access(ancestor, os.W_OK) else Path(tempfile.gettempdir())


def to_path_list(paths: Paths) -> list[str | os.PathLike[str]]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def require_replaceable(target: Path, marker: str) -> None:
    """Raise `UsageError` unless `target` is missing, empty, or an earlier output with the file `marker`."""
    require_local_path(target)
    has_entries = target.is_dir() and any(target.iterdir())
    if target.is_file() or (has_entries and not _is_marker(target / marker)):
        raise UsageError(f"{target} already holds other files; choose a new or empty directory.")


def _is_marker(file: Path) -> bool:
    try:
        content = json.loads(file.read_bytes()) if file.is_file() else None
    except ValueError:
        return False
    return isinstance(content, dict) and content.keys() >= _MARKER_KEYS


def read_format_version(file: Path) -> int:
    """Return the `format_version` in a JSON file, even in a truncated one, or 0 if there is none."""
    match = _FORMAT_VERSION.search(file.read_bytes()) if file.is_file() else None
    return int(match[1]) if match else 0


def mark_incomplete(target: Path, marker: str) -> None:
    """Overwrite the marker of an existing `target`, so that readers reject it and writers replace it."""
    if target.is_dir():
        with create_temporary_directory(choose_staging_parent(target)) as staging_parent:
            (staging_parent / marker).write_text(_INCOMPLETE_MARKER)
            shutil.move(staging_parent / marker, target / marker)


@contextmanager
def write_directory_atomically(target: Path, marker: str, *, private: bool = True) -> Iterator[Path]:
    """Yield an empty directory whose entries become those of `target` if the block succeeds.

    Other entries of an existing `target`, such as a user's notes, are not touched. If `private`, the output
    is accessible only to its owner; otherwise the umask decides.
    """
    require_replaceable(target, marker)
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with create_temporary_directory(choose_staging_parent(target)) as staging_parent:
        staged = staging_parent / "new"
        staged.mkdir()
        yield staged
        if private:
            restrict_tree(staged)
        if not target.exists():
            staged.rename(target)
            return
        output_names = [entry.name for entry in staged.iterdir()]
        _replace_entries(staged, target, marker)
    if private:
        restrict_outputs(target, output_names)


@contextmanager
def open_private_file(file: Path) -> Iterator[BinaryIO]:
    """Yield a stream to an owner-only file that atomically replaces `file` if the block succeeds."""
    with create_temporary_directory(file.parent) as staging_parent:
        staged = staging_parent / "new"
        with staged.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        restrict_tree(staged)
        staged.replace(file)


def write_private_file(file: Path, content: bytes) -> None:
    with open_private_file(file) as stream:
        stream.write(content)


def _replace_entries(staged: Path, target: Path, marker: str) -> None:
    """Move the entries of `staged` into `target`, the marker last.

    `target` is never renamed: it may be a mount point or a working directory, and a user's files must not
    pass through a temporary directory, which is deleted after a kill.
    """
    mark_incomplete(target, marker)
    for entry in sorted(staged.iterdir(), key=lambda entry: entry.name == marker):
        destination = target / entry.name
        if destination.is_symlink():
            destination.unlink()
        elif destination.is_dir():
            shutil.rmtree(destination)
        shutil.move(entry, destination)
