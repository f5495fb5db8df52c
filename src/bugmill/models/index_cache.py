"""The indexes of snapshots, built once and then memory-mapped from the cache directory."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress

import pyarrow.parquet as pq

from bugmill.common.permissions import PRIVATE_DIRECTORY_MODE
from bugmill.errors import FormatError
from bugmill.index import IndexState, open_index, save_index
from bugmill.snapshot import Snapshot
from bugmill.version import __version__

MIN_CACHED_REPORTS = 1000
"""A smaller snapshot is indexed in memory each time."""


def load_or_build_index(
    snapshot: Snapshot,
    build: Callable[[], dict[str, IndexState]],
    *,
    namespace: str,
    version: int,
    dependencies: Iterable[str | bytes] = (),
) -> dict[str, IndexState]:
    """Return the cached result of `build`, or call it if the entry is missing or damaged.

    The result may depend only on `snapshot` and `dependencies`. `namespace` identifies the kind of index, and
    its owner increments `version` whenever a change to the code changes the content. Changes to structures
    that are restored from the result stay in memory, and never reach the cache.
    """
    if pq.read_metadata(snapshot.get_table_file("reports")).num_rows < MIN_CACHED_REPORTS:
        return build()
    from bugmill.common.cache import ArrayCache, make_cache_key

    cache = ArrayCache()
    name = make_cache_key(
        namespace, str(version), __version__, snapshot.hash, str(snapshot.fold or 0), *dependencies
    )
    directory = cache.index_directory / name
    with suppress(FormatError):
        states = open_index(directory)
        cache.mark_index_used(directory)
        return states
    states = build()
    try:
        cache.index_directory.mkdir(mode=PRIVATE_DIRECTORY_MODE, exist_ok=True)
        save_index(directory, states)
    except OSError:
        # The disk is full, or another process evicted the entry. The index in memory is complete.
        shutil.rmtree(directory, ignore_errors=True)
    cache.enforce_size_limit(newest_index=directory)
    return states
