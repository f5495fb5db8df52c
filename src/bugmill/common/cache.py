"""A disk cache for arrays that are expensive to compute, keyed by a hash of their inputs."""

import atexit
import io
import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache, partial
from hashlib import blake2b
from pathlib import Path

import numpy as np
from diskcache import Cache
from diskcache.core import DBNAME
from filelock import FileLock
from platformdirs import user_cache_path

from bugmill.common.arrays import Array
from bugmill.common.permissions import PRIVATE_DIRECTORY_MODE
from bugmill.common.temporary import create_temporary_directory
from bugmill.errors import BugmillError, UsageError

DEFAULT_GIGABYTES = 20
_CORRUPTION_ERRORS = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_IOERR_SHORT_READ")
_LOCK_NAME = "open.lock"
_VALUE_FILE_PATTERN = "??/??/*.val"


class ArrayCache:
    """Arrays in the directory `BUGMILL_CACHE`, which also holds one subdirectory per cached index.

    Together they stay within `BUGMILL_CACHE_GB`. Processes may share the cache. Values are stored as bytes,
    so nothing is ever pickled. A damaged value is a cache miss, and a damaged database is replaced with an
    empty one.
    """

    def __init__(self) -> None:
        size = os.environ.get("BUGMILL_CACHE_GB") or str(DEFAULT_GIGABYTES)
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", size):
            raise UsageError(f"BUGMILL_CACHE_GB is {size!r}; give a number of gigabytes, such as 20.")
        self.limit = int(float(size) * 1e9)
        self._directory = _choose_cache_directory()
        self.index_directory = self._directory / "indexes"
        self._store: Cache | None = None

    def __contains__(self, key: str) -> bool:
        return self._run_operation(lambda store: key in store)

    def get(self, key: str) -> Array | None:
        stored = self._run_operation(lambda store: store.get(key))
        with suppress(ValueError, EOFError):
            return None if stored is None else np.load(io.BytesIO(stored), allow_pickle=False)
        return None

    def put(self, entries: Iterable[tuple[str, Array]]) -> None:
        self._run_operation(partial(_write_entries, list(entries)))
        self.enforce_size_limit()

    def mark_index_used(self, directory: Path) -> None:
        with suppress(OSError):  # Another process has evicted it.
            os.utime(directory)

    def enforce_size_limit(self, newest_index: Path | None = None) -> None:
        """Evict the least recently used indexes, which are cheaper to rebuild, and then the oldest arrays.

        `newest_index` is evicted only if it alone exceeds the limit.
        """
        index_sizes = _measure_subdirectories(self.index_directory)
        array_size = self._run_operation(Cache.volume)
        for directory, size in list(index_sizes.items()):
            is_over_limit = array_size + sum(index_sizes.values()) > self.limit
            if size > self.limit or (is_over_limit and directory != newest_index):
                shutil.rmtree(directory, ignore_errors=True)
                del index_sizes[directory]
        self._run_operation(partial(_evict_arrays, self.limit - sum(index_sizes.values())))

    def _run_operation[T](self, operation: Callable[[Cache], T], *, may_reset: bool = True) -> T:
        """Apply `operation` to the store. If the database is damaged, delete it and try once more."""
        database = self._directory / DBNAME
        try:
            if self._store is None:
                self._store = _open_store(self._directory, self.limit)
            return operation(self._store)
        except sqlite3.DatabaseError as error:
            if not (may_reset and getattr(error, "sqlite_errorname", "").startswith(_CORRUPTION_ERRORS)):
                raise BugmillError(
                    f"The cache {database} cannot be used ({error}); remove it, or set BUGMILL_CACHE to "
                    "another directory."
                ) from error
        self._close_store()
        database.unlink(missing_ok=True)
        return self._run_operation(operation, may_reset=False)

    def _close_store(self) -> None:
        if (store := getattr(self, "_store", None)) is not None:
            store.close()
        self._store = None

    def __del__(self) -> None:
        self._close_store()


def _open_store(directory: Path, size_limit: int) -> Cache:
    database = directory / DBNAME
    with FileLock(directory / _LOCK_NAME):
        if not (database.is_file() and database.stat().st_size):
            # The journals and values of a lost database would never be evicted.
            for file in (*directory.glob(f"{DBNAME}-*"), *directory.glob(_VALUE_FILE_PATTERN)):
                file.unlink(missing_ok=True)
        return Cache(directory, size_limit=size_limit)


def _write_entries(entries: Iterable[tuple[str, Array]], store: Cache) -> None:
    with store.transact():
        for key, array in entries:
            np.save(stream := io.BytesIO(), array, allow_pickle=False)
            store.set(key, stream.getvalue())


def _evict_arrays(size_limit: int, store: Cache) -> None:
    configured_limit = store.size_limit
    store.reset("size_limit", size_limit, update=False)
    store.cull()
    store.reset("size_limit", configured_limit, update=False)


def _measure_subdirectories(parent: Path) -> dict[Path, int]:
    """Return the size in bytes of each subdirectory's files, the least recently modified first."""
    entries = []
    for directory in parent.glob("*/"):
        with suppress(FileNotFoundError):  # Another process is evicting or saving it.
            size = sum(path.stat().st_size for path in directory.iterdir())
            entries.append((directory.stat().st_mtime_ns, directory, size))
    return {directory: size for _, directory, size in sorted(entries)}


def _choose_cache_directory() -> Path:
    """Return the cache's directory. It is temporary if the user has no writable home, as in a container."""
    configured_path = os.environ.get("BUGMILL_CACHE")
    directory = Path(configured_path or user_cache_path("bugmill")).expanduser() / "arrays"
    with suppress(OSError):
        directory.mkdir(mode=PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        if os.access(directory, os.W_OK):
            return directory
    if configured_path:
        raise UsageError(
            f"Nothing can be written in {configured_path}; set BUGMILL_CACHE to another directory."
        )
    return _create_process_directory()


@cache
def _create_process_directory() -> Path:
    atexit.register((stack := ExitStack()).close)
    return stack.enter_context(create_temporary_directory())


def make_cache_key(*parts: str | bytes) -> str:
    """Return a hash of `parts`, for the result that is computed from them."""
    digest = blake2b(digest_size=16)
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8) + data)
    return digest.hexdigest()
