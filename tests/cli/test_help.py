import re
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "bugmill", "--help"]
    import_log = subprocess.run(command, capture_output=True, text=True).stderr
    modules = set(re.findall(r"\| +(\w+)$", import_log, re.MULTILINE))
    assert "typer" in modules
    assert not modules & {"duckdb", "httpx", "lxml", "numpy", "pyarrow", "rich", "torch"}
