"""The archives, unpacked."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

import bugmill
from bugmill.embeddings.sentence_encoder import DEFAULT_ENCODER, SentenceEncoder
from tests.conftest import skip_or_fail


def parse_release(archive_path):
    return tuple(map(int, archive_path.name.split(".")[:3]))


ARCHIVE_PATHS = sorted(Path(__file__).parent.glob("*.tar.xz"), key=parse_release)
FULL_ARCHIVE_PATHS = [path for path in ARCHIVE_PATHS if parse_release(path) >= (0, 3, 0)]
"""Earlier archives hold only a warehouse, snapshots and models."""


@dataclass(frozen=True)
class UnpackedArchive:
    directory: Path
    expected: dict


def unpack_archive(archive_path, output_directory):
    with tarfile.open(archive_path) as archive:
        archive.extractall(output_directory, filter="data")
    return UnpackedArchive(output_directory, json.loads((output_directory / "expected.json").read_text()))


def format_release(archive_path):
    return archive_path.name.removesuffix(".tar.xz")


@pytest.fixture(scope="module", params=ARCHIVE_PATHS, ids=format_release)
def stored(request, tmp_path_factory):
    """Each archive, shared by the tests of a module."""
    return unpack_archive(request.param, tmp_path_factory.mktemp("stored"))


@pytest.fixture(params=FULL_ARCHIVE_PATHS, ids=format_release)
def full_archive(request, tmp_path):
    """Each archive that has a run, in a directory that the test may change."""
    return unpack_archive(request.param, tmp_path / "archive")


@pytest.fixture(scope="session")
def default_encoder():
    try:
        return SentenceEncoder.from_name(None)
    except bugmill.BugmillError:
        return skip_or_fail(f"needs to download {DEFAULT_ENCODER}")
