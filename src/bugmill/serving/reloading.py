"""A value that is reloaded in the background when its files change."""

import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic

RELOAD_TIMEOUT_SECONDS = 2
"""For this long after a reload starts, `get` waits for it."""
RETRY_DELAY_SECONDS = 10

_MAX_RELOADS_PER_CALL = 2
"""A reload in progress may predate the latest change, so a second follows. Files may never stop changing."""

type FileSignatures = list[tuple[int, ...] | None]


class ReloadingValue[T]:
    """The result of `load`, which gets the previous value and is called again when one of `files` changes.

    The previous value stays in use while a reload is slow, or after it has failed.
    """

    def __init__(self, files: Sequence[Path], load: Callable[[T | None], T]) -> None:
        self._files = files
        self._load = load
        self._loaded_signatures = read_file_signatures(files)
        self._value = load(None)
        self._lock = threading.Lock()
        self._reload_thread: threading.Thread | None = None
        self._wait_deadline = 0.0
        self._retry_at = 0.0
        self.error_message: str | None = None
        """Why the latest reload failed, or None."""

    def get(self) -> T:
        """Return the newest value that is loaded within `RELOAD_TIMEOUT_SECONDS`."""
        for _ in range(_MAX_RELOADS_PER_CALL):
            thread = self._start_reload_if_changed()
            if thread is None:
                break
            thread.join(max(self._wait_deadline - monotonic(), 0))
            if thread.is_alive() or self.error_message is not None:
                break
        return self._value

    def _start_reload_if_changed(self) -> threading.Thread | None:
        """Return the thread of the reload in progress, or None if none is needed or it is too early."""
        with self._lock:
            if not (self._reload_thread and self._reload_thread.is_alive()):
                signatures = read_file_signatures(self._files)
                if signatures == self._loaded_signatures or monotonic() < self._retry_at:
                    return None
                self._wait_deadline = monotonic() + RELOAD_TIMEOUT_SECONDS
                self._reload_thread = threading.Thread(
                    target=self._reload_value, args=[signatures], daemon=True
                )
                self._reload_thread.start()
            return self._reload_thread

    def _reload_value(self, signatures: FileSignatures) -> None:
        try:
            self._value = self._load(self._value)
        except Exception as error:  # The previous value stays usable, whatever is wrong with the new files.
            if str(error) != self.error_message:
                logging.getLogger("bugmill").warning("Could not reload %s: %s", self._files[0], error)
            self._retry_at = monotonic() + RETRY_DELAY_SECONDS
            self.error_message = str(error)
        else:
            self._loaded_signatures = signatures
            self.error_message = None


def read_file_signatures(files: Sequence[Path]) -> FileSignatures:
    """Return values that change when one of `files` is written, replaced, removed or given another mode."""
    return [_read_file_signature(file) for file in files]


def _read_file_signature(file: Path) -> tuple[int, ...] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
