import pytest

import bugmill
from tests.deployment.runs import finished_run, report_rows, run_copy  # noqa: F401


@pytest.fixture(scope="session")
def advisor(finished_run):  # noqa: F811
    return bugmill.Advisor(finished_run)
