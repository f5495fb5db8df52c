import pytest

from tests.warehouse.jira_issues import import_issues, make_edit, make_issue
from tests.warehouse.queries import query_rows


@pytest.mark.parametrize("step", [1, -1])
def test_changelog_names_are_stored_without_changing_accounts(tmp_path, step):
    account = {"name": "dev0", "key": "K0", "displayName": "Current Name"}
    batches = [
        [make_issue(1, make_edit(2, "assignee", ("K0", "Previous Name"), ("K9", "Only In Changelog")))],
        [make_issue(2, make_edit(3, "assignee", None, ("K0", "Second Name")), assignee=account)],
    ]
    warehouse = import_issues(tmp_path, *batches[::step])
    assert query_rows(warehouse, "SELECT login, name FROM display_names ORDER BY ALL") == [
        ("K9", "Only In Changelog"),
        ("dev0", "Current Name"),
        ("dev0", "Previous Name"),
        ("dev0", "Second Name"),
    ]
    query = "SELECT login, account_id, display_name FROM people WHERE display_name IS NOT NULL ORDER BY ALL"
    assert query_rows(warehouse, query) == [("K9", None, "Only In Changelog"), ("dev0", "K0", "Current Name")]
