import runpy

import pytest

from tests.conftest import ROOT


@pytest.mark.slow
def test_the_api_reference_matches_the_docstrings():
    script = runpy.run_path(str(ROOT / "scripts/write_api_reference.py"))
    stored = script["REFERENCE_FILE"].read_text("utf-8")
    assert stored == script["format_reference"](), "Run `python scripts/write_api_reference.py`."
