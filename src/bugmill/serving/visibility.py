"""Keeping the index of public reports consistent with the warehouse. It fails closed."""

import logging
import threading
from pathlib import Path
from time import monotonic

import duckdb

from bugmill.errors import BugmillError
from bugmill.serving.public_index import PublicIndex
from bugmill.serving.reloading import FileSignatures, read_file_signatures
from bugmill.warehouse import Warehouse

LOCK_TIMEOUT_SECONDS = 2
FAIL_FAST_SECONDS = 2
"""For this long after a failure, a request does not wait for the lock, so that requests do not queue up."""


class WarehouseUnavailableError(BugmillError):
    """The warehouse is locked, missing or unreadable, so no report or person is known to be public."""


class PublicIndexLoader:
    """Reloads the index whenever the warehouse's files change, and never returns an outdated one.

    Only the wait for a writer has a timeout. Reading a large warehouse takes as long as it needs.
    """

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._files = [warehouse.file, Path(f"{warehouse.file}.wal")]
        self._lock = threading.Lock()
        self._index: PublicIndex | None = None
        self._signatures: FileSignatures = []
        self._checked_at = float("-inf")
        self._error_message = ""

    def get_index(self, requested_at: float) -> PublicIndex:
        """Return the index of a warehouse state that existed at or after `requested_at`.

        `requested_at` is a `time.monotonic` value. Requests that queue during one load or timeout share its
        outcome. Raises WarehouseUnavailableError.
        """
        with self._lock:
            is_unchanged = self._index and read_file_signatures(self._files) == self._signatures
            if not is_unchanged and self._checked_at <= requested_at:
                self._reload_index()
            if self._index is None:
                raise WarehouseUnavailableError(self._error_message)
            return self._index

    def _reload_index(self) -> None:
        has_just_failed = self._error_message and monotonic() - self._checked_at < FAIL_FAST_SECONDS
        timeout_seconds = 0 if has_just_failed else LOCK_TIMEOUT_SECONDS
        self._index = None
        try:
            with self._warehouse.open_reader(timeout_seconds) as connection:
                self._checked_at = monotonic()
                self._signatures = read_file_signatures(self._files)
                self._index = PublicIndex(connection)
                self._error_message = ""
        except (BugmillError, OSError, duckdb.Error) as error:
            self._record_failure(error)

    def _record_failure(self, error: Exception) -> None:
        cause = str(error).partition("\n")[0]
        failure = (
            f"No suggestions are given until {self._warehouse.file} can be read, because it decides which "
            f"reports and people are public. {cause}"
        )
        if not self._error_message and self._signatures:  # Log each outage after a load once.
            logging.getLogger("bugmill").warning("%s", failure)
        self._checked_at = monotonic()
        self._error_message = failure
