import sys

import pytest

import bugmill
from bugmill.deployment import pipeline
from bugmill.embeddings.sentence_encoder import SentenceEncoder
from tests.deployment import runs

pytestmark = pytest.mark.slow


def test_demo_is_offline_labels_its_data_and_accepts_no_real_reports(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "DEMO_REPORT_COUNT", 400)
    monkeypatch.setattr(
        SentenceEncoder, "_from_source", lambda source: pytest.fail("The demo must work offline.")
    )
    with runs.patch_to_train_only_rankers(report=True):
        result = bugmill.demo(tmp_path / "demo")
        monkeypatch.setattr(pipeline, "DEMO_REPORT_COUNT", 300)
        assert bugmill.demo(tmp_path / "demo").tasks == result.tasks
    assert list(result.in_use) == ["triage", "retrieval"]
    assert "These reports are generated" in runs.ParsedPage(result.report).text
    with pytest.raises(bugmill.UsageError, match="holds generated reports"):
        bugmill.run(runs.write_minimal_table(tmp_path / "bugs", 3), tmp_path / "demo")


def test_demo_warns_if_gensim_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    monkeypatch.setattr(pipeline, "DEMO_REPORT_COUNT", 150)
    [warning] = bugmill.demo(tmp_path / "demo").warnings
    assert "gensim" in warning
