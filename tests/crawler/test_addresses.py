import pytest

from bugmill.crawler.addresses import find_known_site, is_tracker_address, parse_address
from bugmill.crawler.registry import get_known_sites
from bugmill.errors import UsageError


@pytest.mark.parametrize(
    ("url", "base"),
    [
        ("Apache", "https://issues.apache.org/jira"),
        ("issues.apache.org", "https://issues.apache.org/jira"),
        ("https://example.org/jira/browse/HDFS-1?focusedCommentId=2#c", "https://example.org/jira"),
        ("https://example.org/jira/projects/HDFS/issues", "https://example.org/jira"),
        ("https://example.org/jira/software/c/projects/AB/boards/1", "https://example.org"),
        ("https://example.org/issues/browse/AB-1", "https://example.org/issues"),
        (" https://example.org/bugs/show_bug.cgi?id=1&api_key=k ", "https://example.org/bugs"),
        ("https://example.org/bugs/rest/bug/1", "https://example.org/bugs"),
        ("example.org:8443/", "https://example.org:8443"),
    ],
)
def test_parse_address_lists_the_base_url_among_the_first_two(url, base):
    assert base in parse_address(url).base_urls[:2]


@pytest.mark.parametrize(
    "text",
    ["", "apach", "ftp://example.org", "https://", "http://[", "http://a:b", "https://me:secret@example.org"],
)
def test_parse_address_rejects_invalid_url_without_quoting_it(text):
    with pytest.raises(UsageError) as error:
        parse_address(text)
    assert "secret" not in str(error.value)


def test_find_known_site_matches_any_url_on_the_host():
    assert {
        name: find_known_site(site.url + "/x").requests_per_second for name, site in get_known_sites().items()
    } == {
        "apache": 2,
        "mozilla": 1,
        "eclipse": 1,
        "gcc": 1,
    }


def test_is_tracker_address_prefers_an_existing_directory_to_a_short_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gcc").mkdir()
    assert [is_tracker_address(text) for text in ("apache", "HTTP://example.org", "gcc", "bugs.csv")] == [
        1,
        1,
        0,
        0,
    ]


def test_parse_address_expects_mozilla_dialect_on_its_host():
    assert parse_address("https://bugzilla.mozilla.org/show_bug.cgi?id=1").expected_dialect == "mozilla"
