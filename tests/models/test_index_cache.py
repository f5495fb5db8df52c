import errno

import numpy as np
import pytest

from bugmill.common.cache import ArrayCache
from bugmill.index import VectorIndex
from bugmill.models import index_cache
from bugmill.snapshot import Snapshot
from tests.models import snapshots

ROWS_PER_MEGABYTE = 250_000


class CountingLoader:
    """Loads a one-megabyte index per namespace, and records which it had to build."""

    def __init__(self, snapshot):
        self.snapshot, self.built = snapshot, []

    def load(self, namespace):
        def build():
            self.built.append(namespace)
            index = VectorIndex(ROWS_PER_MEGABYTE)
            index.append(np.ones((1, ROWS_PER_MEGABYTE)))
            return {"vectors": index.to_state()}

        states = index_cache.load_or_build_index(self.snapshot, build, namespace=namespace, version=1)
        index = VectorIndex.from_state(states["vectors"])
        assert index.get_vectors(np.array([0])).sum() == ROWS_PER_MEGABYTE
        return index


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("BUGMILL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def loader(tmp_path, cache_directory, monkeypatch):
    monkeypatch.setattr(index_cache, "MIN_CACHED_REPORTS", 10)
    return CountingLoader(
        Snapshot.open(snapshots.write_snapshot(tmp_path / "data", "triage", snapshots.make_reports(10)))
    )


def measure_megabytes(directory):
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()) / 1e6


def test_an_index_is_built_once_and_changes_stay_in_memory(loader):
    loader.load("a").remove([0])
    loader.load("a").remove([0])
    loader.load("a")
    assert loader.built == ["a"]
    directory = ArrayCache().index_directory
    assert not any(path.stat().st_mode & 0o077 for path in (directory, *directory.rglob("*")))


def test_a_damaged_index_is_rebuilt(loader, cache_directory):
    loader.load("a")
    [segment] = cache_directory.rglob("*.segment")
    segment.write_bytes(bytes(segment.stat().st_size))
    loader.load("a")
    loader.load("a")
    assert (loader.built, segment.exists()) == (["a", "a"], False)


def test_a_small_snapshot_is_not_cached(loader, cache_directory, monkeypatch):
    monkeypatch.setattr(index_cache, "MIN_CACHED_REPORTS", 11)
    loader.load("a")
    assert not cache_directory.exists()


def test_indexes_and_arrays_share_the_size_limit(loader, cache_directory, monkeypatch):
    monkeypatch.setenv("BUGMILL_CACHE_GB", "0.0026")
    for namespace in "abacac":
        loader.load(namespace)
    assert loader.built == ["a", "b", "c"]
    ArrayCache().put([("array", np.ones(2 * ROWS_PER_MEGABYTE, np.float32))])
    assert "array" in ArrayCache()
    assert measure_megabytes(cache_directory) < 2.6
    loader.load("b")
    loader.load("b")
    assert loader.built == ["a", "b", "c", "b"]
    assert measure_megabytes(cache_directory) < 2.6


def test_an_index_above_the_limit_is_usable_but_not_retained(loader, cache_directory, monkeypatch):
    monkeypatch.setenv("BUGMILL_CACHE_GB", "0.0005")
    loader.load("a")
    assert not list(cache_directory.rglob("*.segment"))


def test_a_full_disk_leaves_the_index_in_memory(loader, cache_directory, monkeypatch):
    def raise_os_error(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_os_error)
    loader.load("a")
    assert not list(cache_directory.rglob("*.segment"))
