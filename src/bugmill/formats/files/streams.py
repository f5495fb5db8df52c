"""Byte streams that support `peek`, count the bytes read, and can be made seekable."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from bugmill.formats.limits import MEBIBYTE

Stream = io.BufferedReader
CHUNK_BYTES = MEBIBYTE // 4


class _CountingReader(io.RawIOBase):
    def __init__(self, inner: Any, on_read: Callable[[int], None], can_seek: bool) -> None:
        self._inner, self._on_read, self._can_seek = inner, on_read, can_seek

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._can_seek

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._inner.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        size: int = self._inner.readinto(buffer)
        self._on_read(size)
        return size


def wrap_stream(inner: Any, on_read: Callable[[int], None], can_seek: bool = False) -> Stream:
    """Return `inner` as a buffered stream that calls `on_read` with the byte count of each read."""
    return io.BufferedReader(_CountingReader(inner, on_read, can_seek), CHUNK_BYTES)


def create_spooled_file() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(16 * MEBIBYTE)


@contextmanager
def ensure_seekable(stream: Stream) -> Iterator[IO[bytes]]:
    """Yield `stream` if it is seekable, or else a temporary copy."""
    if stream.seekable():
        yield stream
        return
    with create_spooled_file() as spooled_file:
        shutil.copyfileobj(stream, spooled_file)
        spooled_file.seek(0)
        yield spooled_file
