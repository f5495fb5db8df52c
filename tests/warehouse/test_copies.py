import json

import pytest

import bugmill

CREATED = "2024-01-01T10:00:00.000+0000"


def write_issue(directory, **fields):
    issue = {
        "id": "1001",
        "key": "APP-1",
        "self": "https://jira.example.org/rest/api/2/issue/1001",
        "fields": {"summary": "Upload stalls", "created": CREATED, "updated": CREATED, **fields},
    }
    (file := directory / "issue.json").write_text(json.dumps(issue))
    return file


def write_table(directory, text):
    (file := directory / "table.csv").write_text(text)
    return file


def import_and_query(files, directory, query):
    for file in files:
        assert bugmill.import_(file, directory / "warehouse").complete
    return bugmill.sql(query, directory / "warehouse").column(0).to_pylist()


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("fields", "level"), [({}, "Staff"), ({"security": {"name": "Staff"}}, "")])
def test_restriction_of_either_copy_applies_to_both(tmp_path, step, fields, level):
    table = write_table(tmp_path, f"key,summary,security level\nAPP-1,Reworded,{level}\nAPP-2,Other,\n")
    files = [write_issue(tmp_path, **fields), table][::step]
    assert import_and_query(files, tmp_path, "SELECT restricted FROM reports ORDER BY key") == [
        True,
        True,
        False,
    ]


def test_restriction_does_not_apply_to_another_report_with_the_same_key(tmp_path):
    table = write_table(tmp_path, "key,summary,created,security level\nAPP-1,Other,2020-05-17,Staff\n")
    files = [write_issue(tmp_path), table]
    assert import_and_query(files, tmp_path, "SELECT source FROM reports WHERE restricted") == ["import"]


@pytest.mark.parametrize("step", [1, -1])
def test_private_comment_is_private_in_the_imported_copy(tmp_path, step):
    comment = {
        "id": "7",
        "created": CREATED,
        "body": "Refund",
        "visibility": {"type": "role", "value": "Staff"},
    }
    issue = write_issue(tmp_path, comment={"total": 1, "comments": [comment]})
    table = write_table(
        tmp_path, "Issue key,Summary,Comment\nAPP-1,Upload stalls,Refund\nAPP-2,Other,Public\n"
    )
    query = "SELECT body FROM comments WHERE NOT private"
    assert import_and_query([issue, table][::step], tmp_path, query) == ["Public"]
