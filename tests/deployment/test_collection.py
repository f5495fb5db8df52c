from pathlib import Path

import pytest

import bugmill
from bugmill.deployment.collection import Inputs


def test_parse_separates_tracker_urls_from_paths(tmp_path):
    url = "https://bugs.example.org"
    assert Inputs.parse([tmp_path, url]) == Inputs([url], [tmp_path])


def test_parse_rejects_empty_inputs():
    with pytest.raises(bugmill.UsageError, match="`inputs` is empty"):
        Inputs.parse([])


@pytest.mark.parametrize(
    "malformed_url",
    [
        "dev01:secret@bugs.example.org/rest?api_key=secret",
        "secret@bugs.example.org",
        "dev01:a/secret@bugs.example.org",
        "https:/dev01:secret@bugs.example.org",
        "bugs.example.org:8080/rest?login=dev01@example.org&api_key=secret",
        Path("https://dev01:secret@bugs.example.org"),
    ],
)
def test_parse_redacts_the_secrets_of_a_url_that_it_treats_as_a_path(malformed_url):
    with pytest.raises(bugmill.UsageError, match="no file or directory") as error:
        Inputs.parse(malformed_url)
    assert "bugs.example.org" in str(error.value) and "secret" not in str(error.value)
