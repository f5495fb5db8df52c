"""Exclusive use of an output directory that a long job fills over several calls."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from bugmill.common.filesystem import require_local_path
from bugmill.common.permissions import PRIVATE_FILE_MODE, restrict_outputs
from bugmill.common.temporary import remove_abandoned
from bugmill.errors import BugmillError, UsageError


@contextmanager
def acquire_output_directory(directory: Path, job: str, output_names: Sequence[str]) -> Iterator[None]:
    """Lock `directory` for `job`. Its entries `output_names` must be missing, or from an earlier `job`."""
    marker = directory / f"{job}.json"
    marker_content = json.dumps({"made_by": f"bugmill {job}"}).encode()
    # A killed job can leave a truncated marker.
    is_own_output = marker.is_file() and marker_content.startswith(marker.read_bytes().strip())
    has_outputs = any((directory / name).exists() for name in (marker.name, *output_names))
    if directory.is_file() or (has_outputs and not is_own_output):
        raise UsageError(f"{directory} holds files that are not a {job}'s; choose a new or empty directory.")
    with lock_directory(directory, job):
        marker.write_bytes(marker_content)
        with maintain_outputs(directory, (marker.name, get_lock_name(job), *output_names)):
            yield


@contextmanager
def maintain_outputs(directory: Path, output_names: Sequence[str]) -> Iterator[None]:
    """Remove what killed jobs left in `directory`, and make its entries `output_names` owner-only."""
    remove_abandoned(directory)
    for name in output_names:
        for subdirectory, _, _ in (directory / name).walk():
            remove_abandoned(subdirectory)
    restrict_outputs(directory, output_names)
    try:
        yield
    finally:
        restrict_outputs(directory, output_names)


def get_lock_name(job: str) -> str:
    return f".{job}.lock"


@contextmanager
def lock_directory(directory: Path, job: str) -> Iterator[None]:
    """Create `directory` and lock it against another `job`. The lock is released if the process dies."""
    require_local_path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(directory / get_lock_name(job), timeout=0, mode=PRIVATE_FILE_MODE))
        except Timeout:
            raise BugmillError(f"Another {job} is running in {directory}; wait for it to finish.") from None
        yield
