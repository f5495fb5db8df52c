import pytest

import bugmill
from bugmill.deployment.links import infer_url_templates
from tests.deployment import runs


def test_infer_url_templates_needs_a_known_tracker_and_a_host():
    formats = [("a.org/jira", "jira-xml"), ("b:8080", "bugzilla"), ("import", "jira"), ("c.org", "row")]
    assert infer_url_templates(formats, {"b:8080": "http"}) == {
        "a.org/jira": "https://a.org/jira/browse/{key}",
        "b:8080": "http://b:8080/show_bug.cgi?id={key}",
    }


@pytest.mark.parametrize(
    "link", ["javascript:alert(1)//{key}", "https://a.org/browse", "https://me:secret@a.org/{key}"]
)
def test_run_rejects_a_link_with_a_script_a_password_or_no_placeholder(tmp_path, link):
    with pytest.raises(bugmill.UsageError, match="--link"):
        runs.run_on_rows(runs.generate_rows(3), tmp_path / "run", link=link)
