"""Opening a warehouse: its file, format version and locks."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import msgspec
from filelock import FileLock, Timeout
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from bugmill.common.filesystem import require_local_path
from bugmill.common.format_versions import require_readable_version
from bugmill.common.permissions import PRIVATE_DIRECTORY_MODE, PRIVATE_FILE_MODE, restrict_outputs
from bugmill.common.temporary import create_temporary_directory
from bugmill.errors import BugmillError, FormatError, UsageError
from bugmill.warehouse.memory import WRITER_MEMORY_LIMIT
from bugmill.warehouse.reparsing import reparse_payloads
from bugmill.warehouse.writer import Writer

FORMAT_VERSION = 2
FILE_NAME = "warehouse.duckdb"
READER_TIMEOUT_SECONDS = 60
WRITER_TIMEOUT_SECONDS = 600
WRITER_LOCK_TIMEOUT_SECONDS = 3
_LOCK_NAME = "writer.lock"

# Small row groups keep a writer's memory flat, and a commit's rewrite of the last group short.
_WRITE_OPTIONS = "ROW_GROUP_SIZE 8192, STORAGE_VERSION 'v1.4.0'"

_STORAGE_ERRORS = (
    duckdb.IOException,
    duckdb.TransactionException,
    duckdb.FatalException,
    duckdb.OutOfMemoryException,
)


class Warehouse:
    """A warehouse directory.

    DuckDB allows one writing process or many reading ones, so no connection stays open. A harvest holds the
    file only while it commits, readers only while they query, and each waits for the other.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.file = self.path / FILE_NAME

    @contextmanager
    def open_reader(self, timeout_seconds: float | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield a read-only connection, with times in UTC. A warehouse of an older format is migrated first.

        `timeout_seconds` limits the wait for a writer. The default is `READER_TIMEOUT_SECONDS`.
        """
        self.require_file()
        if timeout_seconds is None:
            timeout_seconds = READER_TIMEOUT_SECONDS
        with self._attach_file(self.file, "READ_ONLY", timeout_seconds) as connection:
            if self._read_version(connection) == FORMAT_VERSION:
                yield connection
                return
        with self._open_migrated() as migrated, migrated.open_reader(timeout_seconds) as connection:
            yield connection

    def require_file(self) -> None:
        """Raise `FormatError` unless the directory holds a warehouse file."""
        if not self.file.is_file():
            raise FormatError(f"{self.path} is not a warehouse; `harvest` and `import` make one.")

    def read_cursors(self) -> dict[tuple[str, str], Any]:
        """Return the last committed cursor state for each source and scope. A new warehouse has none."""
        if not self.file.exists():
            return {}
        with self.open_reader() as connection:
            rows = connection.execute("SELECT source, scope, state FROM cursors").fetchall()
        return {(source, scope): msgspec.json.decode(state) for source, scope, state in rows}

    @contextmanager
    def open_writer(self) -> Iterator[Writer]:
        """Acquire the writer lock and yield a writer. The warehouse is created if it does not exist."""
        require_local_path(self.path)
        if self.path.is_file():
            raise UsageError(f"{self.path} is a file, but a warehouse is a directory; choose another path.")
        self.path.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK_NAME, timeout=WRITER_LOCK_TIMEOUT_SECONDS, mode=PRIVATE_FILE_MODE)
        with ExitStack() as stack:
            try:
                stack.enter_context(lock)
            except Timeout:
                raise BugmillError(
                    f"Another harvest or import is writing to {self.path}; run this again when it is done."
                ) from None
            if not self.file.exists():
                self._create_file()
            with self.open_reader():  # Reject a newer format version before anything is fetched.
                pass
            yield Writer(self._open_transaction)

    def reparse_payloads(self) -> int:
        """Rebuild the derived tables of an existing warehouse, and return the number of reports."""
        self.require_file()
        with self.open_writer() as writer:
            return reparse_payloads(writer)

    @contextmanager
    def _open_transaction(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._attach_file(self.file, _WRITE_OPTIONS, WRITER_TIMEOUT_SECONDS) as connection:
            connection.execute(f"SET memory_limit = '{WRITER_MEMORY_LIMIT}'")
            connection.execute("SET threads = 2; SET write_buffer_row_group_count = 1").begin()
            yield connection
            connection.commit()

    def _create_file(self) -> None:
        with create_temporary_directory(self.path) as directory:
            staged_file = directory / FILE_NAME
            with self._attach_file(staged_file, _WRITE_OPTIONS, 0) as connection:
                connection.execute(files(__package__).joinpath("schema.sql").read_text("utf-8"))
                connection.execute(f"INSERT INTO meta VALUES ('format_version', '{FORMAT_VERSION}')")
                connection.execute("CHECKPOINT")
            staged_file.rename(self.file)
        self._restrict_permissions()

    def _restrict_permissions(self) -> None:
        """Make the files private to their owner, and the directory too unless it holds other files."""
        restrict_outputs(self.path, (FILE_NAME, f"{FILE_NAME}.wal", _LOCK_NAME))

    @contextmanager
    def _open_migrated(self) -> Iterator["Warehouse"]:
        """Migrate this warehouse and yield it. If it is not writable, yield a migrated temporary copy."""
        if os.access(self.file, os.W_OK) and os.access(self.path, os.W_OK):
            self._run_migrations()
            yield self
            return
        with create_temporary_directory() as directory:
            for file in self.path.glob(f"{FILE_NAME}*"):  # The write-ahead log too, if there is one.
                shutil.copyfile(file, directory / file.name)
            temporary_warehouse = Warehouse(directory)
            temporary_warehouse._run_migrations()
            yield temporary_warehouse

    def _run_migrations(self) -> None:
        """Run the pending scripts in `migrations/`, then derive the tables again, in one transaction."""
        writer = Writer(self._open_transaction)
        with writer.transaction() as connection:
            stored_version = self._read_version(connection)
            if stored_version == FORMAT_VERSION:  # Another process migrated it while this one waited.
                return
            for version in range(stored_version + 1, FORMAT_VERSION + 1):
                connection.execute(
                    files(__package__).joinpath(f"migrations/{version}.sql").read_text("utf-8")
                )
            reparse_payloads(writer)
            connection.execute(f"UPDATE meta SET value = '{FORMAT_VERSION}' WHERE name = 'format_version'")
        self._restrict_permissions()

    @contextmanager
    def _attach_file(
        self, file: Path, attach_options: str, timeout_seconds: float
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        retrying = Retrying(
            retry=retry_if_exception(_is_lock_error),
            wait=wait_random(0.01, 0.1),
            stop=stop_after_delay(timeout_seconds),
            reraise=True,
        )
        quoted_path = str(file.resolve()).replace("'", "''")
        with (
            create_temporary_directory() as spill_directory,
            closing(_connect_in_memory(str(spill_directory))) as connection,
        ):
            try:
                retrying(
                    connection.execute, f"ATTACH '{quoted_path}' AS warehouse (TYPE duckdb, {attach_options})"
                )
            except duckdb.Error as error:
                if _is_lock_error(error):
                    raise BugmillError(
                        f"{self.path} is in use by another program; try again later."
                    ) from error
                raise FormatError(f"{self.file} cannot be opened ({_get_first_line(error)}).") from error
            try:
                yield connection.execute("USE warehouse")
            except _STORAGE_ERRORS as error:
                raise BugmillError(
                    f"{self.path} could not be read or written ({_get_first_line(error)}); free disk or "
                    "memory and run this again. Committed data is intact."
                ) from error

    def _read_version(self, connection: duckdb.DuckDBPyConnection) -> int:
        try:
            rows = connection.execute(
                "SELECT value::INTEGER FROM meta WHERE name = 'format_version'"
            ).fetchall()
            version = rows[0][0]
        except (duckdb.Error, IndexError) as error:
            raise FormatError(f"{self.file} is not a bugmill warehouse; choose another directory.") from error
        require_readable_version(self.path, "warehouse", version, FORMAT_VERSION)
        return int(version)


def _connect_in_memory(spill_directory: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={"temp_directory": spill_directory, "autoinstall_known_extensions": False}
    )
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def _is_lock_error(error: BaseException) -> bool:
    """DuckDB has no error type for a file that another process or connection holds."""
    lock_messages = (
        "Could not set lock",
        "file handle conflict",
        "already open",
        "being used by another process",
    )
    return isinstance(error, duckdb.Error) and any(message in str(error) for message in lock_messages)


def _get_first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
