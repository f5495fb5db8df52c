"""A disk cache for arrays that are expensive to compute from a snapshot."""

from collections.abc import Callable, Iterable, Sequence

from bugmill.common.arrays import Arrays
from bugmill.common.cache import ArrayCache, make_cache_key
from bugmill.snapshot import Snapshot
from bugmill.version import __version__


def load_or_compute_arrays(
    snapshot: Snapshot,
    names: Sequence[str],
    compute: Callable[[], Arrays],
    *,
    namespace: str,
    version: int,
    dependencies: Iterable[str | bytes] = (),
) -> Arrays:
    """Return the arrays `names` from the cache, or call `compute` and cache them.

    The arrays may depend only on `snapshot` and `dependencies`. `namespace` identifies the computation. Its
    caller increments `version` whenever a change to the code changes the arrays. Releases share no entries.
    """
    prefix = make_cache_key(
        namespace, str(version), __version__, snapshot.hash, str(snapshot.fold or 0), *dependencies
    )
    cache = ArrayCache()
    cached = {name: array for name in names if (array := cache.get(make_cache_key(prefix, name))) is not None}
    if len(cached) == len(names):
        return cached
    computed = compute()
    cache.put((make_cache_key(prefix, name), computed[name]) for name in names)
    return computed
