"""Owner-only file modes, set without changing the process's umask."""

import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

PRIVATE_FILE_MODE = 0o600
PRIVATE_DIRECTORY_MODE = 0o700
_GROUP_AND_OTHER_BITS = stat.S_IRWXG | stat.S_IRWXO


def restrict_mode(path: Path) -> None:
    """Clear the group and other permission bits of `path`. Symbolic links are not followed."""
    # Only the owner may change a mode, and some file systems have no modes.
    with suppress(FileNotFoundError, PermissionError):
        mode = path.lstat().st_mode
        if mode & _GROUP_AND_OTHER_BITS and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_GROUP_AND_OTHER_BITS)


def restrict_tree(path: Path) -> None:
    """Apply `restrict_mode` to `path` and to everything below it."""
    if path.is_symlink():
        return
    restrict_mode(path)
    for directory, directory_names, file_names in path.walk():
        for name in (*directory_names, *file_names):
            restrict_mode(directory / name)


def restrict_outputs(directory: Path, output_names: Collection[str]) -> None:
    """Restrict the entries `output_names` of `directory`, and `directory` too if it has no other entries."""
    entry_names = {entry.name for entry in directory.iterdir()}
    if entry_names.issubset(output_names):
        restrict_mode(directory.resolve())
    for name in entry_names.intersection(output_names):
        restrict_tree(directory / name)
