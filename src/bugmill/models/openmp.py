"""Configuring the OpenMP runtimes of PyTorch and scikit-learn, which read the environment as they load."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

SPIN_COUNT = 2000


@contextmanager
def limit_openmp_spinning() -> Iterator[None]:
    """Set `GOMP_SPINCOUNT` for the libraries that the block imports, unless the user has configured waiting.

    By default a waiting OpenMP thread spins for milliseconds. On shared cores that keeps the thread that it
    waits for from running, and training takes many times as long.
    """
    if "OMP_WAIT_POLICY" in os.environ or "GOMP_SPINCOUNT" in os.environ:
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = str(SPIN_COUNT)
    try:
        yield
    finally:
        os.environ.pop("GOMP_SPINCOUNT", None)
