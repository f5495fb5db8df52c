"""A snapshot on disk: the boundary between building datasets and training on them. Needs only pyarrow."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bugmill.common import object_storage
from bugmill.common.format_versions import require_readable_version
from bugmill.errors import FormatError, UsageError

FORMAT_VERSION = 1
FIXED = ("done", "fixed")
"""The resolutions that mean a fix in a snapshot whose manifest has no `fixed_resolutions`."""
MANIFEST_FILE = "manifest.json"
SPLITS = ("train", "valid", "test")
_FILE_TIME_RESOLUTION_SECONDS = 2

TIME = pa.timestamp("us", tz="UTC")
_TEXT = pa.string()

FILED = pa.schema(
    [
        ("key", _TEXT),
        ("project", _TEXT),
        ("type", _TEXT),
        ("summary", _TEXT),
        ("description", _TEXT),
        ("components", pa.list_(_TEXT)),
        ("versions", pa.list_(_TEXT)),
        ("priority", _TEXT),
        ("severity", _TEXT),
        ("reporter", _TEXT),
        ("created_at", TIME),
    ]
)
"""A report as filed: all that a model may see of the report it ranks. `key` and the texts are never null."""

REPORTS = pa.schema(
    [
        *FILED,
        ("source", _TEXT),
        ("rolled_back", pa.bool_()),
        ("resolution", _TEXT),
        ("fixer", _TEXT),
        ("known_at", TIME),
    ]
)
"""`reports.parquet`: every report in scope, with its outcome and the time when that became known."""

TRIAGE = pa.schema([*FILED, ("fixer", _TEXT)])
"""A triage split."""

PAIRS = pa.schema([("key_a", _TEXT), ("key_b", _TEXT), ("label", pa.int8())])
"""A pairs split. `key_a` is the earlier report; `label` is 1 for duplicates."""

RETRIEVAL = pa.schema([*FILED, ("duplicates", pa.list_(_TEXT)), ("reachable", pa.bool_())])
"""A retrieval split. `duplicates` holds the earlier reports of the query's cluster, oldest first, if any;
`reachable` says whether one of them lies inside the recipe's window."""

ACTIVITY = pa.schema([("key", _TEXT), ("person", _TEXT), ("action", _TEXT), ("at", TIME)])
"""`activity.parquet`: who did what on which report, when."""

LINKS = pa.schema([("key_a", _TEXT), ("key_b", _TEXT), ("known_at", TIME)])
"""`links.parquet`: each duplicate link once. `key_a` is the earlier report."""


@dataclass(frozen=True)
class Snapshot:
    """An immutable dataset. Every table is checked against the manifest's hash as it is read.

    The manifest holds at least: `format_version`; `task`; `hash`, which identifies the content; `recipe`,
    with `split` and `seed`; `files`, each relative path's `sha256` and `rows`; `folds`, their number or 0;
    `test_from` and `valid_from`, ISO times or null; `sources`; `projects`; `dropped`, rows per reason;
    `generated`; and `notes`, sentences that every report on this snapshot must repeat.

    `path` is a directory or an `s3://` address. A table from there is fetched once, and kept in memory.
    """

    path: Path
    manifest: dict[str, Any]
    fold: int | None = None
    _downloaded_tables: dict[str, pa.Buffer] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @classmethod
    def open(cls, path: str | Path, fold: int | None = None) -> "Snapshot":
        """Open the snapshot at `path`. `fold`, counted from 1, picks the splits of one that has folds."""
        path = Path(path)
        location, content = object_storage.format_path(path), _read_file(path / MANIFEST_FILE)
        if content is None:
            raise FormatError(f"{location} is not a snapshot; make one with `bugmill build`.")
        try:
            manifest = json.loads(bytes(content))
            require_readable_version(location, "snapshot", manifest["format_version"], FORMAT_VERSION)
            fold_count = manifest["folds"]
        except (ValueError, KeyError, TypeError) as error:
            raise FormatError(
                f"{location}/{MANIFEST_FILE} is damaged; remove the snapshot and build it again."
            ) from error
        if fold is not None and not 1 <= fold <= fold_count:
            raise UsageError(f"{location} has {fold_count or 'no'} folds, so there is no fold {fold}.")
        return cls(path, manifest, fold)

    @property
    def location(self) -> str:
        """`path` as a string for messages, with `s3://` for an S3 address."""
        return object_storage.format_path(self.path)

    @property
    def task(self) -> str:
        return str(self.manifest["task"])

    @property
    def hash(self) -> str:
        return str(self.manifest["hash"])

    @property
    def test_from(self) -> datetime | None:
        """The cut-off, of the chosen fold if there are folds. None unless the split goes by time."""
        periods = self.manifest.get("periods")
        start = periods[self.fold - 1]["test_from"] if self.fold and periods else self.manifest["test_from"]
        return datetime.fromisoformat(start) if start else None

    @property
    def fixed_resolutions(self) -> tuple[str, ...]:
        """The values of the `resolution` column that mean a fix, in lower case."""
        return tuple(self.manifest.get("fixed_resolutions", FIXED))

    @property
    def tables(self) -> list[str]:
        """The names of the tables that exist, for the chosen fold."""
        names = (*SPLITS, "reports", "activity", "links")
        return [name for name in names if get_table_path(name, self.fold) in self.manifest["files"]]

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Read one of `train`, `valid`, `test`, `reports`, `activity` and `links`."""
        return pq.ParquetFile(self.get_table_file(name)).read(columns=columns)

    def get_table_file(self, name: str) -> Path | pa.Buffer:
        """Return the Parquet file of the table `name`, or its bytes if it is in S3. Checks its hash."""
        if name in SPLITS and self.manifest["folds"] and self.fold is None:
            raise UsageError(f"{self.location} has {self.manifest['folds']} folds; choose one with --fold.")
        if name in self._downloaded_tables:
            return self._downloaded_tables[name]
        relative_path = get_table_path(name, self.fold)
        file, expected_hash = self.path / relative_path, self.manifest["files"][relative_path]["sha256"]
        if object_storage.is_s3_path(file):
            content = object_storage.read_object(file)
            if content is not None and hashlib.sha256(content).hexdigest() == expected_hash:
                return self._downloaded_tables.setdefault(name, content)
        elif file.is_file() and compute_file_hash(file) == expected_hash:
            return file
        raise FormatError(
            f"{self.location}/{relative_path} is missing or was changed after the build; "
            "build the snapshot again."
        )


def _read_file(file: Path) -> bytes | pa.Buffer | None:
    if object_storage.is_s3_path(file):
        return object_storage.read_object(file)
    return file.read_bytes() if file.is_file() else None


def get_table_path(name: str, fold: int | None = None) -> str:
    """Return the path of the table `name`, relative to its snapshot."""
    return f"folds/{fold:02}/{name}.parquet" if fold and name in SPLITS else f"{name}.parquet"


def compute_file_hash(file: Path) -> str:
    """Return the SHA-256 of `file`. The result is cached until the file's size, inode or times change."""
    status = file.stat()
    identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    # File times are coarse, so a file that was just written could change again with the same identity.
    is_cacheable = time.time() - status.st_ctime > _FILE_TIME_RESOLUTION_SECONDS
    return (_hash_file if is_cacheable else _hash_file.__wrapped__)(file, identity)


@lru_cache(maxsize=1024)
def _hash_file(file: Path, identity: tuple[int, ...]) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
