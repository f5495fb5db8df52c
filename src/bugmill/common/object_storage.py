"""S3-compatible storage, through pyarrow. The environment gives the endpoint, region and credentials.

An S3 address is passed as a `Path`, which collapses the two slashes of `s3://`. `format_path` restores them.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from bugmill.errors import BugmillError, UsageError

if TYPE_CHECKING:
    import pyarrow as pa
    from pyarrow.fs import S3FileSystem

_SCHEME = "s3:"
_ADVICE_BY_ERROR_CODE = {
    "ACCESS_DENIED": "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and their permissions",
    "NO_SUCH_BUCKET": "check the bucket's name, or create it",
    "NETWORK_CONNECTION": "check AWS_ENDPOINT_URL and the connection",
}
_DEFAULT_ADVICE = (
    "check the bucket, AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
)


def is_s3_path(path: Path) -> bool:
    return bool(path.parts) and path.parts[0].lower() == _SCHEME


def format_path(path: Path) -> str:
    """Return a local path or an S3 address as a string for messages."""
    return f"{_SCHEME}//{_get_object_key(path)}" if is_s3_path(path) else str(path)


def read_object(path: Path) -> "pa.Buffer | None":
    """Return the content of the object at `path`, or None if there is none."""
    with _open_client(path) as client:
        try:
            with client.open_input_file(_get_object_key(path)) as stream:
                return stream.read_buffer()
        except FileNotFoundError:
            return None


def list_objects(prefix: Path) -> set[str]:
    """Return the keys below `prefix`, relative to it. Raises `BugmillError` if the bucket is missing."""
    from pyarrow.fs import FileSelector, FileType

    key = _get_object_key(prefix)
    with _open_client(prefix) as client:
        entries = client.get_file_info(FileSelector(key, allow_not_found=True, recursive=True))
        if not entries and client.get_file_info(key.partition("/")[0]).type == FileType.NotFound:
            raise BugmillError(
                f"There is no bucket for {format_path(prefix)}; {_ADVICE_BY_ERROR_CODE['NO_SUCH_BUCKET']}."
            )
    return {entry.path.removeprefix(f"{key}/") for entry in entries if entry.is_file}


def upload_file(file: Path, path: Path) -> None:
    from pyarrow.fs import LocalFileSystem, copy_files

    with _open_client(path) as client:
        local = LocalFileSystem()
        copy_files(
            str(file.absolute()),
            _get_object_key(path),
            source_filesystem=local,
            destination_filesystem=client,
        )


def _get_object_key(path: Path) -> str:
    parts = path.parts[1:]
    key = "/".join(parts)
    # The address is not repeated, since it may hold a secret.
    if not parts or not re.fullmatch(r"[\w.-]+", parts[0]) or ".." in parts or re.search(r"[?\0]", key):
        raise UsageError(
            "An address must look like s3://BUCKET/PREFIX; give credentials and the endpoint in "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    return key


@contextmanager
def _open_client(path: Path) -> Iterator["S3FileSystem"]:
    """Yield a client, and turn its errors into a `BugmillError` that names `path`."""
    location = format_path(path)
    variables = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
    try:
        yield _create_client(variables)
    except OSError as error:
        # Only the code: the server's message may quote the request, with its key.
        match = re.search(r"AWS Error ([A-Z_]+)", str(error))
        code = match[1] if match else type(error).__name__
        raise BugmillError(
            f"Cannot use {location} ({code}); {_ADVICE_BY_ERROR_CODE.get(code, _DEFAULT_ADVICE)}."
        ) from None


@cache
def _create_client(variables: tuple[tuple[str, str], ...]) -> "S3FileSystem":
    """Return a client for the `AWS_` environment `variables`. It is cached, with its connections."""
    from pyarrow.fs import S3FileSystem

    environment = dict(variables)
    endpoint = environment.get("AWS_ENDPOINT_URL_S3") or environment.get("AWS_ENDPOINT_URL") or None
    region = environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION")
    # Without a region, the client would ask a cloud's metadata service for one that a private server ignores.
    return S3FileSystem(endpoint_override=endpoint, region=region or (endpoint and "us-east-1"))
