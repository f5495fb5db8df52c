"""Locating pretrained weights, at a local path or at `hf://[TYPE/]OWNER/REPOSITORY[@REVISION][/FILE]`."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from bugmill.common import extras, progress
from bugmill.errors import BugmillError, UsageError

HUB_PREFIX = "hf://"
_HDF5_SUFFIXES = (".hdf5", ".h5")
_WEIGHT_FILE_PATTERNS = (
    "config.json",
    "modules.json",
    "1_Pooling/config.json",
    "*.safetensors",
    "*.safetensors.index.json",
    "tokenizer*.json",
    "*_tokens*.json",
    "vocab.*",
    "merges.txt",
    "*.model",
    "*options.json",
    "*weights.h*5",
)
_HUB_NAME_PATTERN = re.compile(r"\w[\w.@-]*(/\w[^/\\]*)*")
"""Rules out paths that are absolute, hidden or have `..`. The hub library checks the rest."""


class _HubAddress(NamedTuple):
    repository_type: str
    repository: str
    revision: str | None
    path: str


def resolve_weights_source(text: str, min_hub_parts: int) -> str:
    """Return `text` as an absolute path or an `hf://` address. Raises `UsageError` for any other address.

    Without `hf://`, it is a hub address only if it has at least `min_hub_parts` components and the first does
    not exist in the working directory, so that a misspelt file name is not sent to the hub.
    """
    address = text.removeprefix(HUB_PREFIX).rstrip("/")
    parts = address.split("/")
    is_hub_name = len(parts) >= min_hub_parts and _HUB_NAME_PATTERN.fullmatch(address)
    if is_hub_name and (text.startswith(HUB_PREFIX) or not Path(parts[0]).exists()):
        with suppress(ValueError):
            _parse_address(HUB_PREFIX + address)
            return HUB_PREFIX + address
    if "://" in text:
        raise UsageError(
            "An embedding's address must look like hf://[datasets/]OWNER/REPOSITORY/FILE, or "
            "hf://OWNER/REPOSITORY for a whole model; download any other file yourself and give its "
            "path."
        )
    return str(Path(text).expanduser().absolute())


def get_base_name(source: str) -> str:
    """Return the last component of `source`, without a hub revision."""
    base_name = PurePath(source).name
    return base_name.partition("@")[0] if source.startswith(HUB_PREFIX) else base_name


def fetch_file(source: str) -> Path:
    """Return the local path of the file `source`, which is downloaded if necessary."""
    if source.startswith(HUB_PREFIX):
        with _track_download(source):
            from huggingface_hub import hf_hub_download

            repository_type, repository, revision, repository_path = _parse_address(source)
            return Path(
                hf_hub_download(repository, repository_path, repo_type=repository_type, revision=revision)
            )
    if not Path(source).is_file():
        raise UsageError(f"There is no file {source}; check the embedding's path.")
    return Path(source)


def fetch_model(source: str, patterns: Sequence[str]) -> tuple[Path, str]:
    """Return the local directory or file of `source`, and `source` pinned to its current revision.

    From the hub it downloads the files in the directory that match `patterns`, or an HDF5 file and the
    matching JSON files beside it.
    """
    if not source.startswith(HUB_PREFIX):
        if not Path(source).exists():
            raise UsageError(f"There is no file or directory {source}; put the pretrained model there.")
        return Path(source), source
    repository_type, repository, revision, repository_path = _parse_address(source)
    directory = (
        repository_path.rpartition("/")[0] if repository_path.endswith(_HDF5_SUFFIXES) else repository_path
    )
    prefix = f"{directory}/" if directory else ""
    allow_patterns = [prefix + pattern for pattern in patterns]
    if directory != repository_path:
        allow_patterns = [
            repository_path,
            *(pattern for pattern in allow_patterns if pattern.endswith(".json")),
        ]
    # `*` also matches slashes, and would download the model variants in subdirectories.
    ignore_patterns = f"{prefix}*/*" if any("*" in pattern for pattern in patterns) else None
    with _track_download(source):
        from huggingface_hub import snapshot_download

        root = Path(
            snapshot_download(
                repository,
                repo_type=repository_type,
                revision=revision,
                allow_patterns=allow_patterns,
                ignore_patterns=ignore_patterns,
            )
        )
    type_prefix = "" if repository_type == "model" else f"{repository_type}s/"
    return (
        root / repository_path,
        f"{HUB_PREFIX}{type_prefix}{repository}@{root.name}/{repository_path}".rstrip("/"),
    )


def list_weight_files(path: Path) -> list[Path]:
    """Return the files that a loader may read for the weights at `path`, and no others."""
    if path.is_dir():
        return sorted(
            {file for pattern in _WEIGHT_FILE_PATTERNS for file in path.glob(pattern) if file.is_file()}
        )
    is_elmo = path.suffix in _HDF5_SUFFIXES
    return [path, *(sorted(path.parent.glob("*options.json")) if is_elmo else ())]


def compute_weights_digest(paths: Iterable[Path]) -> str:
    """Return a SHA-256 hash of the contents of `paths`, independent of their names."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        except OSError as error:
            raise BugmillError(f"Cannot read {path} ({error.strerror}); check that it is there.") from error
    return digest.hexdigest()


def _parse_address(source: str) -> _HubAddress:
    """Parse an `hf://` address. Raises ValueError unless it names a repository."""
    if "/" not in (address := source.removeprefix(HUB_PREFIX)):
        # The hub still serves models without an owner, such as `gpt2`, but its address syntax has none.
        repository, _, revision = address.partition("@")
        return _HubAddress("model", repository, revision or None, "")
    extras.require_modules("huggingface_hub")
    from huggingface_hub import parse_hf_uri

    uri = parse_hf_uri(source)
    if not uri.is_repo:
        raise ValueError(f"{source} is a bucket, not a repository.")
    return _HubAddress(uri.type, uri.id, uri.revision, uri.path_in_repo)


@contextmanager
def _track_download(source: str) -> Iterator[None]:
    """Report the block as a download of `source`, and translate its errors to `BugmillError`."""
    extras.require_modules("huggingface_hub")
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with progress.track_step(f"Fetching {get_base_name(source)}"), disable_progress_bars():
            yield
    except Exception as error:  # The client lets its transport's errors through, which share no base class.
        raise BugmillError(
            f"{source.removeprefix(HUB_PREFIX)} is not on this machine and could not be downloaded "
            f"from the Hugging Face hub ({type(error).__name__}); check the name and the connection, or give "
            "a local path."
        ) from error
