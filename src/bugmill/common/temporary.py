"""Owner-only temporary directories. Those of a killed process are removed when the next one is created."""

import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

_PREFIX = ".bugmill-"
_LOCK_FILE = ".lock"
_OWNER_FILE = f".locked-by-{socket.gethostname()}"
"""Written once the lock is held. It names the machine, since not every shared disk shares its locks."""


@contextmanager
def create_temporary_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new directory in `parent` (default: the system's temporary directory), and then remove it."""
    if parent is None:
        parent = Path(tempfile.gettempdir())
        _remove_abandoned_once(parent)
    else:
        remove_abandoned(parent)
    directory = Path(tempfile.mkdtemp(dir=parent.absolute(), prefix=_PREFIX))
    try:
        with FileLock(directory / _LOCK_FILE):
            (directory / _OWNER_FILE).touch()
            yield directory
    finally:
        _remove_directory(directory)


def remove_abandoned(parent: Path) -> None:
    """Remove the temporary directories in `parent` whose processes have exited."""
    for directory in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is in use, or another user owns it.
            if not directory.is_symlink() and (directory / _OWNER_FILE).exists():
                FileLock(directory / _LOCK_FILE).acquire(timeout=0).lock.release()
                _remove_directory(directory)


_remove_abandoned_once = cache(remove_abandoned)
"""For the system's temporary directory, which may be large and is used for every commit."""


def _remove_directory(directory: Path) -> None:
    """Remove the lock files last, so that an interrupted removal leaves a directory that is recognised."""
    with suppress(OSError):
        for entry in directory.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry, ignore_errors=True)
            elif entry.name not in (_LOCK_FILE, _OWNER_FILE):
                entry.unlink()
    shutil.rmtree(directory, ignore_errors=True)
