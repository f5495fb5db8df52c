import sys
from types import SimpleNamespace

import pytest

import bugmill
from bugmill.deployment.plan import Plan
from bugmill.embeddings.sentence_encoder import SentenceEncoder
from tests.deployment import runs

RETRIEVAL_RANKER = ("retrieval", "ranker")


@pytest.fixture
def unreachable_hub(monkeypatch):
    def raise_connection_error(source):
        raise bugmill.BugmillError("No connection.")

    monkeypatch.setattr(SentenceEncoder, "_from_source", raise_connection_error)


def test_format_directory_name_is_pinned(monkeypatch):
    assert Plan(encoder="none").format_directory_name("triage", "ranker") == "ranker"
    plan = Plan(encoder="none", epochs=3)
    assert plan.format_directory_name(*RETRIEVAL_RANKER) == "ranker-epochs3-encoder-none"
    encoder = SimpleNamespace(describe_identity=dict, encode=list)
    monkeypatch.setattr(SentenceEncoder, "from_name", lambda name: encoder)
    assert Plan(encoder="some/model").format_directory_name(*RETRIEVAL_RANKER) == "ranker-encoder-44136fa3"


@pytest.mark.usefixtures("unreachable_hub")
def test_list_warnings_names_an_unavailable_default_encoder_only_if_a_model_needs_it():
    assert Plan().list_warnings([("triage", "ranker")]) == []
    assert Plan(encoder="none").list_warnings([RETRIEVAL_RANKER]) == []
    [warning] = Plan().list_warnings([RETRIEVAL_RANKER])
    assert "could not be downloaded" in warning


def test_plan_rejects_a_split_that_only_build_supports():
    with pytest.raises(bugmill.UsageError, match="`split` is 'ordered'"):
        Plan(split="ordered")


@pytest.mark.slow
def test_list_hints_names_gensim_only_if_a_network_needs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    plan = Plan(encoder="none")
    assert plan.list_hints([("triage", "ranker")]) == []
    [hint] = plan.list_hints([("triage", "cnn"), ("pairs", "dbr-cnn")])
    assert "gensim" in hint


@pytest.mark.slow
@pytest.mark.usefixtures("unreachable_hub")
def test_run_continues_without_the_default_encoder_but_not_without_a_named_one(report_rows, tmp_path):
    table_file = runs.write_rows(tmp_path / "bugs", report_rows[:30])
    with runs.patch_to_train_only_rankers():
        result = bugmill.run(table_file, tmp_path / "run")
    assert "could not be downloaded" in result.warnings[0]
    assert result.in_use["retrieval"].model.endswith("encoder-none")
    with pytest.raises(bugmill.BugmillError, match="No connection"):
        bugmill.run(table_file, tmp_path / "run", encoder="some/model")
