"""Finding the files in directories, archives and compressed streams. No member is extracted to its path."""

import bz2
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from bugmill.errors import FormatError
from bugmill.formats import limits
from bugmill.formats.files import detection, unsupported
from bugmill.formats.files.items import ImportSettings, Item, ReadProblem, Skipped
from bugmill.formats.files.streams import CHUNK_BYTES, Stream, ensure_seekable, wrap_stream

_DECOMPRESSOR_BY_MAGIC: dict[bytes, Callable[[Stream], Any]] = {
    b"\x1f\x8b": igzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda stream: _open_zstandard(stream),
}
_CORRUPTION_ERRORS: tuple[Any, ...] = (
    OSError,
    EOFError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)
_NON_EXPORT_PATH = re.compile(
    r"(^|/)(\.[^./]|__MACOSX/|~\$|(README|LICEN[CS]E|NOTICE|COPYING|CITATION|Thumbs|desktop)(\.\w+)?$)"
    r"|\.(md|rst|pdf|png|jpe?g|gif|svg|ico|css|js|woff2?|py|sh|ipynb)$"
    # A browser saves a page's parts in NAME_files, but people name their own directories so too.
    r"|_files/(?!.*\.(json|jsonl|ndjson|csv|tsv|xml|html?|xlsx|parquet|zip|tar|t?gz|bz2|xz|zst)$)",
    re.IGNORECASE,
)
"""Files that accompany exports in a directory or archive, such as READMEs and images."""
_HIGH_COMPRESSION_RATIO = 50
_TAR_MAGIC_OFFSET = 257
_OTHER_FILE = Skipped("files that are not exports")


class _ArchiveLimitError(FormatError):
    """A decompression bomb, or excessive nesting. It aborts the reading of the outermost file."""


def list_files(paths: Iterable[Path], ignored: Iterable[Path] = ()) -> Iterator[Path | Skipped]:
    """Yield the files in `paths`, searching directories recursively except for those in `ignored`."""
    ignored_paths = [path.resolve() for path in ignored]
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        root = path.resolve()
        ignored_descendants = [
            directory.relative_to(root)
            for directory in ignored_paths
            if directory.is_relative_to(root) and directory != root
        ]
        for file in sorted(_walk_files(path, ())):
            name = file.relative_to(path)
            if not any(map(name.is_relative_to, ignored_descendants)):
                yield _OTHER_FILE if _NON_EXPORT_PATH.search(name.as_posix()) else file


def _walk_files(path: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    """Follow symbolic links. An unreadable directory is yielded too, so that opening it reports the error."""
    if not (path.is_dir() and os.access(path, os.R_OK | os.X_OK)):
        yield path
    elif (resolved := path.resolve()) not in ancestors:
        for child in path.iterdir():
            yield from _walk_files(child, (*ancestors, resolved))


def _is_highly_compressible(head: bytes) -> bool:
    return len(head) > CHUNK_BYTES // 2 and len(isal_zlib.compress(head)) * _HIGH_COMPRESSION_RATIO < len(
        head
    )


def _open_zstandard(stream: Stream) -> Any:
    """Use Arrow's reader, because that of the zstandard package does not detect a truncated file."""
    import pyarrow as pa

    return pa.CompressedInputStream(stream, "zstd")


def read_file(path: Path, settings: ImportSettings, on_read: Callable[[int], None]) -> Iterator[Item]:
    """Yield the items in the file `path`. `on_read` is called with the byte count of each read from it."""
    reader = _ArchiveReader(settings, on_read)
    try:
        with path.open("rb", buffering=0) as file:
            yield from reader.read_items(
                wrap_stream(file, reader.count_compressed_bytes, file.seekable()), str(path), 0
            )
    except _ArchiveLimitError as error:
        yield ReadProblem(str(path), str(error))
    except OSError as error:
        yield ReadProblem(str(path), error.strerror or str(error))


class _ArchiveReader:
    def __init__(self, settings: ImportSettings, on_read: Callable[[int], None]) -> None:
        self._settings, self._on_read = settings, on_read
        self._remaining_bytes = limits.EXPANSION_ALLOWANCE_BYTES

    def count_compressed_bytes(self, size: int) -> None:
        self._remaining_bytes += size * limits.MAX_EXPANSION_RATIO
        self._on_read(size)

    def _count_uncompressed_bytes(self, size: int) -> None:
        self._remaining_bytes -= size
        if self._remaining_bytes < 0:
            raise _ArchiveLimitError(
                f"it unpacks to over {limits.MAX_EXPANSION_RATIO} times its size; "
                "if you trust it, unpack it first"
            )

    def read_items(self, stream: Stream, name: str, depth: int) -> Iterator[Item]:
        try:
            yield from self._read_by_signature(stream, name, depth)
        except _ArchiveLimitError:
            raise
        except FormatError as error:
            yield ReadProblem(name, str(error))
        except _CORRUPTION_ERRORS as error:
            yield ReadProblem(name, f"the file is damaged or cut short ({error})")

    def _read_by_signature(self, stream: Stream, name: str, depth: int) -> Iterator[Item]:
        head = stream.peek(tarfile.BLOCKSIZE)
        decompress = next(
            (opener for magic, opener in _DECOMPRESSOR_BY_MAGIC.items() if head.startswith(magic)), None
        )
        if decompress:
            yield from self._read_nested(decompress(stream), name, depth)
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with ensure_seekable(stream) as file:
                yield from self._read_zip(file, name, depth)
        elif head.startswith(b"ustar", _TAR_MAGIC_OFFSET):
            with tarfile.open(fileobj=stream, mode="r|") as archive:
                for member in archive:
                    if member.isfile():
                        yield from self._read_member(archive.extractfile(member), name, member.name, depth)
        elif depth and _is_highly_compressible(head):
            # Decompressing it first rejects a decompression bomb before any time is spent on parsing.
            with ensure_seekable(stream) as file:
                yield from detection.read_items(
                    wrap_stream(file, lambda size: None, can_seek=True), name, self._settings
                )
        else:
            yield from detection.read_items(stream, name, self._settings)

    def _read_zip(self, file: IO[bytes], name: str, depth: int) -> Iterator[Item]:
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            unsupported.check_zip_members(archive.namelist())
            if "xl/workbook.xml" in archive.namelist():
                from bugmill.formats.files import workbook

                self._remaining_bytes += file.seek(0, io.SEEK_END) * limits.MAX_EXPANSION_RATIO
                self._count_uncompressed_bytes(sum(member.file_size for member in members))
                yield from workbook.read_items(file, name, self._settings)
                return
            for member in members:
                try:
                    content = archive.open(member)
                except (RuntimeError, NotImplementedError):
                    yield ReadProblem(
                        f"{name}/{member.filename}",
                        "it is encrypted or its compression method is unsupported; unpack it first",
                    )
                else:
                    yield from self._read_member(content, name, member.filename, depth)

    def _read_member(self, content: Any, archive: str, member: str, depth: int) -> Iterator[Item]:
        if _NON_EXPORT_PATH.search(member):
            yield _OTHER_FILE
        else:
            yield from self._read_nested(content, f"{archive}/{member}", depth)

    def _read_nested(self, content: Any, name: str, depth: int) -> Iterator[Item]:
        if depth == limits.MAX_ARCHIVE_DEPTH:
            raise _ArchiveLimitError(
                f"its archives are nested over {limits.MAX_ARCHIVE_DEPTH} deep; unpack it first"
            )
        with content:
            yield from self.read_items(wrap_stream(content, self._count_uncompressed_bytes), name, depth + 1)
