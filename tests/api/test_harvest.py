import pytest

import bugmill
from bugmill.errors import UsageError


@pytest.mark.parametrize(
    "options", [{"connections": 0}, {"rate": 0}, {"since": "31/01/2020"}, {"ca_file": "no"}]
)
def test_invalid_option_is_rejected_before_any_request(serve, tmp_path, options):
    tracker = serve([], "jira")
    with pytest.raises(UsageError):
        bugmill.harvest(tracker.url, tmp_path, **options)
    assert tracker.requests == []
