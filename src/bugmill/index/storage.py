"""The on-disk format: immutable segment files, and a manifest that is replaced atomically.

An index directory holds `index.json` and `*.segment` files. A segment file is a sequence of raw arrays. The
manifest records their names, types, shapes and offsets, and each file's size and CRC-32.

Saving writes and syncs the new segments, replaces the manifest, and then deletes unreferenced segments. A
crash at any point leaves the previous or the new index intact. Open memory maps survive later saves.
"""

import json
import math
import mmap
import os
import uuid
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from filelock import FileLock

from bugmill.common.arrays import Array
from bugmill.common.format_versions import require_readable_version
from bugmill.common.permissions import PRIVATE_DIRECTORY_MODE, PRIVATE_FILE_MODE
from bugmill.errors import FormatError

FORMAT_VERSION = 1
MANIFEST_NAME = "index.json"
MERGE_FACTOR = 8
"""A segment is merged into its predecessor unless that is more than this many times as large."""

_SEGMENT_SUFFIX = ".segment"
_ALIGNMENT_BYTES = 64
_BACKDATE_NANOSECONDS = 2 * 10**9


@dataclass(eq=False)
class Segment:
    """Named arrays that never change. Once saved, they are memory-mapped and `record` describes the file."""

    arrays: dict[str, Array]
    record: dict[str, Any] | None = None


@dataclass(frozen=True)
class IndexState:
    """What one structure stores: JSON `attributes`, and named lists of `segments`."""

    attributes: dict[str, Any] = field(default_factory=dict)
    segments: dict[str, list[Segment]] = field(default_factory=dict)

    def flatten(self, prefix: str) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return a JSON layout and arrays whose names begin with `prefix`, to embed in a saved model."""
        names = {table: [list(each.arrays) for each in segments] for table, segments in self.segments.items()}
        arrays = {
            f"{prefix}.{table}.{number}.{name}": array
            for table, segments in self.segments.items()
            for number, segment in enumerate(segments)
            for name, array in segment.arrays.items()
        }
        return {"format_version": FORMAT_VERSION, "attributes": self.attributes, "segments": names}, arrays

    @classmethod
    def unflatten(cls, prefix: str, layout: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """Invert `flatten`."""
        require_readable_version(
            f"The array group {prefix!r}", "index", layout["format_version"], FORMAT_VERSION
        )
        segments = {
            table: [
                Segment({name: arrays[f"{prefix}.{table}.{number}.{name}"] for name in names})
                for number, names in enumerate(segment_names)
            ]
            for table, segment_names in layout["segments"].items()
        }
        return cls(layout["attributes"], segments)


def find_merge_start(sizes: Sequence[int], max_size: float = math.inf) -> int:
    """Return the index from which trailing segments of these `sizes` should be merged into one.

    This logarithmic merge policy keeps segments few, at an amortized logarithmic cost per appended row.
    """
    start, merged_size = len(sizes) - 1, sizes[-1]
    while start and sizes[start - 1] <= min(MERGE_FACTOR * merged_size, max_size - merged_size):
        start -= 1
        merged_size += sizes[start]
    return start


def save_index(directory: Path, states: Mapping[str, IndexState]) -> None:
    """Commit `states` to the owner-only `directory`, writing only the segments that it lacks.

    The saved segments release their memory and become memory maps.
    """
    directory.mkdir(mode=PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    with FileLock(directory / "write.lock", mode=PRIVATE_FILE_MODE):
        structures, referenced_files = {}, set()
        for name, state in states.items():
            records = {
                table: [_save_segment(directory, segment) for segment in segments]
                for table, segments in state.segments.items()
            }
            structures[name] = {"attributes": state.attributes, "segments": records}
            referenced_files |= {record["file"] for table in records.values() for record in table}
        _replace_manifest(directory, structures)
        for path in directory.glob(f"*{_SEGMENT_SUFFIX}"):
            if path.name not in referenced_files:
                path.unlink()


def open_index(directory: Path) -> dict[str, IndexState]:
    """Memory-map what `save_index` last committed. Raises `FormatError` if it is missing or damaged."""
    manifest_path = directory / MANIFEST_NAME
    try:
        while True:
            content = manifest_path.read_bytes()
            try:
                return _open_structures(directory, json.loads(content))
            except FileNotFoundError:
                # A concurrent save deletes segments only after it has replaced the manifest.
                if manifest_path.read_bytes() == content:
                    raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise FormatError(f"The index in {directory} is missing or damaged ({error}); rebuild it.") from error


def _open_structures(directory: Path, manifest: Mapping[str, Any]) -> dict[str, IndexState]:
    require_readable_version(directory, "index", manifest["format_version"], FORMAT_VERSION)
    if _compute_json_checksum(manifest["structures"]) != manifest["crc32"]:
        raise ValueError(f"{MANIFEST_NAME} has the wrong checksum")
    states = {}
    for name, structure in manifest["structures"].items():
        segments = {
            table: [Segment(_map_arrays(directory, record), record) for record in records]
            for table, records in structure["segments"].items()
        }
        states[name] = IndexState(structure["attributes"], segments)
    return states


def _compute_json_checksum(value: Any) -> int:
    return zlib.crc32(json.dumps(value).encode())


def _replace_manifest(directory: Path, structures: dict[str, Any]) -> None:
    checksum = _compute_json_checksum(structures)
    manifest = {"format_version": FORMAT_VERSION, "crc32": checksum, "structures": structures}
    temporary_path = directory / f"{MANIFEST_NAME}.tmp"
    with _write_private_file(temporary_path) as stream:
        stream.write(json.dumps(manifest).encode())
    temporary_path.replace(directory / MANIFEST_NAME)
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _write_private_file(path: Path) -> Iterator[BinaryIO]:
    path.touch(mode=PRIVATE_FILE_MODE)
    with path.open("wb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


def _save_segment(directory: Path, segment: Segment) -> dict[str, Any]:
    if segment.record and (directory / segment.record["file"]).is_file():
        return segment.record
    path = directory / f"{uuid.uuid4().hex}{_SEGMENT_SUFFIX}"
    layout, checksum = {}, 0
    with _write_private_file(path) as stream:
        for name, array in segment.arrays.items():
            layout[name] = {"dtype": array.dtype.str, "shape": list(array.shape), "offset": stream.tell()}
            # The padding is never empty, because an empty file cannot be memory-mapped.
            padding = bytes(_ALIGNMENT_BYTES - array.nbytes % _ALIGNMENT_BYTES)
            for content in (array.ravel().data, padding):
                stream.write(content)
                checksum = zlib.crc32(content, checksum)
    # File times are coarse. Backdating ensures that any later write changes the modification time.
    backdated = path.stat().st_mtime_ns - _BACKDATE_NANOSECONDS
    os.utime(path, ns=(backdated, backdated))
    status = path.stat()
    record = {
        "file": path.name,
        "size": status.st_size,
        "modified_ns": status.st_mtime_ns,
        "crc32": checksum,
        "arrays": layout,
    }
    segment.arrays, segment.record = _map_arrays(directory, record), record
    return record


def _map_arrays(directory: Path, record: Mapping[str, Any]) -> dict[str, Array]:
    """Memory-map a segment. Its checksum is verified only if the file was modified, or copied."""
    with (directory / Path(record["file"]).name).open("rb") as stream:
        status = os.fstat(stream.fileno())
        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    is_unmodified = (status.st_size, status.st_mtime_ns) == (record["size"], record["modified_ns"])
    if not is_unmodified and zlib.crc32(content) != record["crc32"]:
        raise ValueError(f"{record['file']} has the wrong checksum")
    arrays = {}
    for name, layout in record["arrays"].items():
        flat = np.frombuffer(content, layout["dtype"], math.prod(layout["shape"]), layout["offset"])
        arrays[name] = flat.reshape(layout["shape"])
    return arrays
