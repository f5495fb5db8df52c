import os

import numpy as np
import pytest

from bugmill.common.cache import ArrayCache

ARRAYS = {"in the database": np.arange(10), "in a file": np.arange(100_000)}


@pytest.mark.parametrize("remaining_share", [None, 0, 0.001, 0.3, 0.6], ids=str)
@pytest.mark.parametrize("pattern", ["*.val", "cache.db"])
def test_a_damaged_file_is_a_cache_miss(tmp_path, monkeypatch, pattern, remaining_share):
    monkeypatch.setenv("BUGMILL_CACHE", str(tmp_path))
    ArrayCache().put(ARRAYS.items())
    (notes := tmp_path / "arrays/notes.txt").write_text("mine")
    [file] = tmp_path.rglob(pattern)
    if remaining_share is None:
        file.unlink()
    else:
        os.truncate(file, int(file.stat().st_size * remaining_share))
    cache = ArrayCache()
    assert cache.get("in a file") is None
    cache.put(ARRAYS.items())
    np.testing.assert_equal({key: ArrayCache().get(key) for key in ARRAYS}, ARRAYS)
    assert len(list(tmp_path.rglob("*.val"))) == 1 and notes.read_text() == "mine"
