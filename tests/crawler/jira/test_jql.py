import pytest

from bugmill.errors import UsageError
from tests.crawler.helpers import make_reports


def test_project_key_may_be_a_reserved_word(serve, harvest):
    assert harvest(serve(make_reports(3, project="INT", key=None), "jira"), projects=["INT"]).reports == 3


@pytest.mark.parametrize("query", ["nonsense = 1", "status = Open) OR (project = BETA"])
def test_invalid_jql_is_a_usage_error(serve, harvest, warehouse, query):
    with pytest.raises(UsageError, match=r"nonsense|parentheses"):
        harvest(serve(make_reports(6), "jira"), projects=["ALPHA"], query=query)
    assert not warehouse.exists()
