# ruff: noqa: F401, F811 - the run fixtures are imported

import os
import signal
import subprocess
import sys

import httpx
import pytest

from bugmill.serving.http.password import PASSWORD_VARIABLE
from tests.deployment.runs import finished_run, report_rows


@pytest.mark.slow
def test_serve_listens_on_loopback_until_interrupted_and_logs_no_query(finished_run):
    command = [sys.executable, "-m", "bugmill", "serve", finished_run, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {PASSWORD_VARIABLE: ""}, **pipes) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            assert httpx.get(f"{url}api/suggest?summary=secret", timeout=60, trust_env=False).is_success
        finally:
            process.send_signal(signal.SIGINT)
        assert "secret" not in "".join(process.communicate())
    assert process.returncode == 0
