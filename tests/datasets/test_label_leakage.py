import duckdb
import pytest

from bugmill.datasets.label_leakage import LABEL_LEAKAGE_PATTERN


def remove_leakage(text):
    return duckdb.execute("SELECT regexp_replace(?, ?, '', 'g')", [text, LABEL_LEAKAGE_PATTERN]).fetchall()[
        0
    ][0]


@pytest.mark.parametrize(
    "text",
    [
        "*** Bug 123 has been marked as a duplicate of this bug. ***",
        "*** This bug has been marked as a duplicate of 123 ***",
        "marked as a duplicate of HDFS-1",
        "Closed as dup",
        "Duplicate of #12",
        "dupe of bug 12",
        "duplicates https://example.org/browse/P-1",
        "[DUPLICATE] ",
        "DUPLICATE: ",
        " (dup)",
        "Bug 123 has been marked as a duplicate of this bug",
        "duplicate of the SPARK-1",
        "duplicate of\N{NO-BREAK SPACE}issue HDFS-1",
        "duplicate of [HDFS-1|https://example.org/browse/HDFS-1]",
        'DUP of "Bug 12"',
        "duped to 1234",
    ],
)
def test_pattern_removes_phrases_that_reveal_a_duplicate(text):
    assert remove_leakage(text) == ""


@pytest.mark.parametrize(
    "text",
    [
        "Duplicate key in map",
        "creates a duplicate of the block",
        "duplicates 2 rows",
        "duplicates utf-8 text",
        "dup2 fails",
        "a duplicate of the 2 blocks",
        "opens two (duplicate) tabs",
    ],
)
def test_pattern_keeps_other_uses_of_the_word_duplicate(text):
    assert remove_leakage(text) == text
