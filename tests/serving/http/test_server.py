import pytest

import bugmill
from tests.serving.http.conftest import start_server

pytestmark = pytest.mark.slow


def test_serve_fails_on_a_busy_port_or_an_unknown_unavailable_person(client, finished_run):
    with pytest.raises(bugmill.BugmillError, match="Cannot listen"):
        bugmill.serve(finished_run, port=client.base_url.port)
    with pytest.raises(bugmill.UsageError, match="dve01"), start_server(finished_run, unavailable=["dve01"]):
        pass
