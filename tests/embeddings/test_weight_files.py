"""Hub addresses. The hub client's download functions are replaced with mocks."""

from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pytest

from bugmill.embeddings import weight_files
from bugmill.errors import UsageError


@pytest.mark.parametrize(
    ("address", "repository_type", "revision", "path"),
    [
        ("hf://owner/name/vectors.txt", "model", None, "vectors.txt"),
        ("hf://models/owner/name@v1/vectors.txt", "model", "v1", "vectors.txt"),
        ("hf://datasets/owner/name/data/vectors.txt", "dataset", None, "data/vectors.txt"),
        ("hf://datasets/owner/name@refs/pr/3/vectors.txt", "dataset", "refs/pr/3", "vectors.txt"),
        ("hf://spaces/owner/name@team%2Fmain/vectors.txt", "space", "team/main", "vectors.txt"),
    ],
)
def test_fetch_file_passes_the_repository_type_and_revision(
    monkeypatch, address, repository_type, revision, path
):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download := Mock(return_value="downloaded"))
    source = weight_files.resolve_weights_source(address, min_hub_parts=3)
    assert weight_files.fetch_file(source) == Path("downloaded")
    download.assert_called_once_with("owner/name", path, repo_type=repository_type, revision=revision)


@pytest.mark.parametrize(
    ("address", "repository_type", "expected"),
    [
        ("gpt2", "model", "hf://gpt2@abc123"),
        ("owner/name@v1", "model", "hf://owner/name@abc123"),
        ("hf://datasets/owner/name/encoder", "dataset", "hf://datasets/owner/name@abc123/encoder"),
    ],
)
def test_fetch_model_pins_the_revision(monkeypatch, address, repository_type, expected):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download := Mock(return_value="cache/abc123"))
    source = weight_files.resolve_weights_source(address, min_hub_parts=1)
    assert weight_files.fetch_model(source, ["config.json"])[1] == expected
    assert download.call_args.kwargs["repo_type"] == repository_type


@pytest.mark.parametrize(
    "address", ["hf://datasets/owner", "hf://buckets/owner/name/file", "hf://owner/name/../file", "hf://"]
)
def test_resolve_weights_source_rejects_an_invalid_address(address):
    with pytest.raises(UsageError, match="must look like"):
        weight_files.resolve_weights_source(address, min_hub_parts=1)
